package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer-source/internal/build"
	"simmer.dev/simmer/cmd/simmer-source/internal/fetch"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/pause"
)

// The files that a build's containers hand on, in the task's folder.
const (
	fetchedFile = ".fetched"
	resultFile  = ".result"
)

// storeRetryTimeout outlasts a restart of the store, or its move from a lost node, so that a finished build is not lost.
const storeRetryTimeout = 2 * time.Minute

func fetchSource(ctx context.Context, task *prepare.Task, log io.Writer) (prepare.Outcome, error) {
	result, err := fetch.Source(ctx, task, log)
	if err != nil || result.Path == "" {
		return prepare.Outcome{Resolved: result.Resolved}, err
	}
	stored, err := put(ctx, task.Store, result.Path)
	return prepare.Outcome{
		Resolved: result.Resolved,
		Fetched:  &v1alpha1.Blob{Digest: stored.Digest, Size: stored.Size, FileName: result.FileName},
	}, err
}

// downloadSource also leaves this program in the task's folder, for the build's
// container, whose image is not Simmer's.
func downloadSource(ctx context.Context, task *prepare.Task, _ io.Writer) (prepare.Outcome, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return prepare.Outcome{}, err
	}
	defer self.Close()
	if err := save(filepath.Join(task.Dir, prepare.Program), self, 0o755); err != nil {
		return prepare.Outcome{}, err
	}
	return prepare.Outcome{}, withStore(ctx, task.Store, func(client *blobs.Client) error {
		content, err := client.Get(ctx, task.Store.Ticket, task.Store.Namespace, task.Store.Digest)
		if err != nil {
			return err
		}
		defer content.Close()
		return save(filepath.Join(task.Dir, fetchedFile), content, 0o644)
	})
}

func buildSource(ctx context.Context, task *prepare.Task, log io.Writer) (prepare.Outcome, error) {
	return prepare.Outcome{}, build.Run(ctx, task.Build, filepath.Join(task.Dir, fetchedFile), filepath.Join(task.Dir, resultFile), log)
}

func uploadResult(ctx context.Context, task *prepare.Task, _ io.Writer) (prepare.Outcome, error) {
	_, err := put(ctx, task.Store, filepath.Join(task.Dir, resultFile))
	return prepare.Outcome{}, err
}

func put(ctx context.Context, store *prepare.Store, path string) (stored blobs.Result, err error) {
	err = withStore(ctx, store, func(client *blobs.Client) error {
		// A build must not get this container's token stored, by leaving a symlink to it.
		content, err := os.OpenInRoot(filepath.Split(path))
		if err != nil {
			return err
		}
		defer content.Close()
		stored, err = client.Put(ctx, store.Ticket, store.Namespace, store.Key, content)
		return err
	})
	return stored, err
}

// withStore repeats try until the store gives an answer that would not change.
func withStore(ctx context.Context, store *prepare.Store, try func(*blobs.Client) error) error {
	client := blobs.NewClient(store.Address, func() []byte { return []byte(store.Roots) })
	defer client.Close()
	var failingSince time.Time
	for {
		token, err := os.ReadFile(store.TokenFile) // The kubelet renews it.
		if err != nil {
			return fmt.Errorf("read the pod's token for the store: %w", err)
		}
		err = try(client.AsPod(string(token)))
		if err == nil {
			return nil
		}
		if failingSince.IsZero() {
			failingSince = time.Now() // The attempt may have waited long for a store that was lost.
		}
		refusal, answered := errors.AsType[*blobs.RefusalError](err)
		switch {
		case answered && refusal.Status == http.StatusTooManyRequests:
			failingSince = time.Time{} // The store is well, and only the Job's deadline ends the wait for a turn.
		case answered && (refusal.Status < 500 || errors.Is(err, blobs.ErrTooLarge)):
			return prepare.Fail(api.ReasonStoreUnavailable, "the store refused the Job: %v", err)
		case time.Since(failingSince) > storeRetryTimeout:
			return prepare.Fail(api.ReasonStoreUnavailable, "%v; check Simmer's store and its node, and that network policies let pods labelled %s reach it", err, api.LabelJob)
		}
		if !pause.For(ctx, time.Second) {
			return fmt.Errorf("the Job was stopped: %w", err)
		}
	}
}

func save(path string, content io.Reader, mode os.FileMode) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close())
}
