package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/terminal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/pause"
)

// Upload sends the file that fn declares, unless the store has it. While the
// store cannot be reached, it tries again for as long as timeout.
func Upload(ctx context.Context, c *cluster.Connection, fn *v1alpha1.Function, file string, timeout time.Duration) error {
	content, err := os.Open(file)
	if err != nil {
		return fmt.Errorf("upload the code: %w", err)
	}
	defer content.Close()
	declared := fn.Spec.Source.Upload
	if declared == nil {
		return errors.New("upload the code: the cluster did not keep spec.source.upload; upgrade Simmer there")
	}
	proxy, err := c.Proxy(ctx, cluster.UploadPort)
	if err != nil {
		return clierr.ExitNotReady.Wrap(err)
	}
	path := blobs.Path(blobs.UploadPath, fn.Namespace, fn.Name, blobs.DigestPrefix+declared.SHA256)
	u := uploader{c, proxy.Client, content, declared.Size, proxy.URL.JoinPath(path).String()}

	var deadline time.Time
	retry := backoff.Exponential{Initial: 100 * time.Millisecond, Max: 2 * time.Second}
	for attempt := 1; ; attempt++ {
		err := u.try(ctx)
		switch {
		case err == nil:
			return nil
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
			return clierr.WithHint(clierr.ExitNotReady.Wrap(fmt.Errorf("reach Simmer's store: %w", err)),
				"If Simmer is not installed in namespace %s, give --simmer-namespace.", c.SystemNamespace)
		case ctx.Err() != nil || !isRetryable(err):
			return clierr.ExitNotReady.Wrap(fmt.Errorf("upload the code: %w", err))
		case deadline.IsZero():
			deadline = time.Now().Add(timeout)
			fmt.Fprintln(c.Log, "Waiting for Simmer's store:", err)
		case time.Now().After(deadline):
			return clierr.WithHint(clierr.ExitTimeout.Wrap(fmt.Errorf("the store did not take the code within --wait-timeout: %w", err)),
				"Check the pod and the volume simmer-store in namespace %s. %s", c.SystemNamespace, cluster.UploadPort.Remedy())
		}
		pause.For(ctx, retry.Delay(attempt)) // If ctx ends, the next attempt says so.
	}
}

// isRetryable reports whether the same request could succeed later.
func isRetryable(err error) bool {
	var status int
	if refusal, ok := errors.AsType[*blobs.RefusalError](err); ok {
		status = refusal.Status
	} else if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = int(failure.Status().Code)
	}
	return status == 0 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusInsufficientStorage
}

type uploader struct {
	cluster *cluster.Connection
	client  *http.Client
	content io.ReaderAt
	size    int64
	url     string
}

// try asks first, so that neither a refusal nor a repeat costs a transfer.
func (u uploader) try(ctx context.Context) error {
	if status, err := u.send(ctx, http.MethodPost, http.NoBody, 0); err != nil || status == http.StatusNoContent {
		return err
	}
	bar := terminal.NewProgress(u.cluster.Progress, "Uploading", u.size)
	_, err := u.send(ctx, http.MethodPut, io.TeeReader(io.NewSectionReader(u.content, 0, u.size), bar), u.size)
	bar.Finish()
	if err == nil {
		fmt.Fprintln(u.cluster.Log, "Uploaded", terminal.Size(u.size))
	}
	return err
}

func (u uploader) send(ctx context.Context, method string, body io.Reader, size int64) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, u.url, body)
	if err != nil {
		return 0, err
	}
	request.ContentLength = size
	response, err := blobs.Do(u.client.Do, request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusAccepted && method == http.MethodPost {
		return response.StatusCode, nil
	}
	// The store answers in plain text, and the API server with a Status.
	refusal := blobs.ReadRefusal(response)
	var own metav1.Status
	if json.Unmarshal([]byte(refusal.Message), &own) == nil && own.Kind == "Status" {
		return 0, &apierrors.StatusError{ErrStatus: own}
	}
	return 0, refusal
}
