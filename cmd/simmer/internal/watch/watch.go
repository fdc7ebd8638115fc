// Package watch tells when a function's source has changed.
//
// Editors save in many ways, so an event from the file system is only a hint to
// look again. What counts is whether the files that would be deployed differ.
package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"simmer.dev/simmer/cmd/simmer/internal/source"
	"simmer.dev/simmer/internal/x/wakeup"
)

const (
	// A change is reported once the files have been still for settleTime, or
	// after maxUnsettled if they never are.
	settleTime   = 75 * time.Millisecond
	maxUnsettled = 3 * time.Second
	// Polling finds what sends no event, as on a shared folder or past the
	// system's limit on watches. It takes at most one part in pollShare of the time.
	pollInterval = 2 * time.Second
	pollShare    = 50
)

// Changes receives when the file or folder at location has changed and settled,
// until ctx ends. Files that a function's source leaves out do not count. Changes
// made before a receive arrive as one, and none made after the call is missed.
func Changes(ctx context.Context, location string) <-chan struct{} {
	return changes(ctx, location, pollInterval)
}

func changes(ctx context.Context, location string, poll time.Duration) <-chan struct{} {
	w := &watcher{location: location, hints: wakeup.New()}
	if events, err := fsnotify.NewWatcher(); err == nil {
		w.events = events
		context.AfterFunc(ctx, func() { events.Close() })
		go w.drainEvents()
	}
	changed, reported := wakeup.New(), w.scan(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.hints:
			case <-time.After(max(poll, pollShare*w.lookTime)):
			}
			if now := w.settle(ctx, reported); now != reported && ctx.Err() == nil {
				reported = now
				changed.Send()
			}
		}
	}()
	return changed
}

type watcher struct {
	location string
	// events is nil if the system has no watcher to spare.
	events   *fsnotify.Watcher
	hints    wakeup.Signal
	lookTime time.Duration
}

// A state is a digest of the names, sizes, modes and times of the files.
type state [sha256.Size]byte

// drainEvents returns when the watcher is closed. An error, such as an overflow, is a hint too.
func (w *watcher) drainEvents() {
	for open := true; open; w.hints.Send() {
		select {
		case _, open = <-w.events.Events:
		case _, open = <-w.events.Errors:
		}
	}
}

// settle scans until it sees the same twice.
func (w *watcher) settle(ctx context.Context, last state) state {
	for deadline := time.Now().Add(maxUnsettled); ; {
		time.Sleep(settleTime)
		now := w.scan(ctx)
		if now == last || time.Now().After(deadline) {
			return now
		}
		last = now
	}
}

// scan also watches each folder that it finds.
func (w *watcher) scan(ctx context.Context) state {
	started, digest := time.Now(), sha256.New()
	// Source that cannot be read is a state too, for the caller to find and report.
	fmt.Fprintln(digest, w.describe(ctx, digest))
	w.lookTime = time.Since(started)
	return state(digest.Sum(nil))
}

func (w *watcher) describe(ctx context.Context, to io.Writer) error {
	describeFile := func(name string, info fs.FileInfo) {
		fmt.Fprintf(to, "%q %d %d %d\n", name, info.Size(), info.Mode(), info.ModTime().UnixNano())
	}
	if info, err := os.Stat(w.location); err != nil || !info.IsDir() {
		w.watch(filepath.Dir(w.location)) // A save may put another file in its place.
		if err == nil {
			describeFile("", info)
		}
		return err
	}
	return source.Walk(ctx, w.location, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			w.watch(filepath.Join(w.location, name))
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			describeFile(name, info)
		}
		return err
	})
}

func (w *watcher) watch(folder string) {
	if w.events != nil {
		_ = w.events.Add(folder) // Polling covers a folder that cannot be watched.
	}
}
