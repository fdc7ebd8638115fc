package command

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
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/terminal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/backoff"
)

// storeProxy is the API server's way to the store, given Simmer's namespace. The
// chart opens it to all users, so a kubeconfig is all that an upload needs.
const storeProxy = "/api/v1/namespaces/%s/services/https:simmer-store:https/proxy"

// sendCode uploads what --code named, if fn, as it was just saved, only declares it.
func (a *app) sendCode(ctx context.Context, options *functionOptions, fn *v1alpha1.Function) error {
	file := options.function.local.Upload
	if file == "" {
		return nil
	}
	again := a.suggest("function update %s --code %s", fn.Name, options.function.code)
	if options.write.dryRun != dryRunNone {
		a.warn(fmt.Sprintf("the code is too large for a manifest, which holds only its checksum; once that is applied, send the code with %s", again))
		return nil
	}
	if err := a.upload(ctx, fn, file, options.write.waitTimeout); err != nil {
		return withHint(err, "The function was saved, and waits for its code. Send it again with %s.", again)
	}
	return nil
}

// upload sends the file that fn declares, unless the store has it. While the
// store cannot be reached, it tries again for as long as patience.
func (a *app) upload(ctx context.Context, fn *v1alpha1.Function, file string, patience time.Duration) error {
	transport, transportErr := rest.HTTPClientFor(a.config)
	server, _, serverErr := rest.DefaultServerUrlFor(a.config)
	content, contentErr := os.Open(file)
	if err := errors.Join(transportErr, serverErr, contentErr); err != nil {
		return fmt.Errorf("upload the code: %w", err)
	}
	defer content.Close()
	declared := fn.Spec.Source.Upload
	if declared == nil {
		return errors.New("upload the code: the cluster did not keep spec.source.upload; upgrade Simmer there")
	}
	u := uploader{a, transport, content, declared.Size, server.JoinPath(fmt.Sprintf(storeProxy, a.systemNamespace),
		blobs.Path(blobs.UploadPath, fn.Namespace, fn.Name, blobs.DigestPrefix+declared.SHA256)).String()}

	var giveUp time.Time
	retry := backoff.Exponential{Initial: 100 * time.Millisecond, Max: 2 * time.Second}
	for attempt := 1; ; attempt++ {
		err := u.try(ctx)
		switch {
		case err == nil:
			return nil
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
			return withHint(exitNotReady.wrap(fmt.Errorf("reach Simmer's store: %w", err)),
				"If Simmer is not installed in namespace %s, give --simmer-namespace.", a.systemNamespace)
		case ctx.Err() != nil || !mayPass(err):
			return exitNotReady.wrap(fmt.Errorf("upload the code: %w", err))
		case giveUp.IsZero():
			giveUp = time.Now().Add(patience)
			fmt.Fprintln(a.stderr, "Waiting for Simmer's store:", err)
		case time.Now().After(giveUp):
			return withHint(exitTimeout.wrap(fmt.Errorf("the store did not take the code within --wait-timeout: %w", err)),
				"Check the pod and the volume simmer-store in namespace %s.", a.systemNamespace)
		}
		select {
		case <-time.After(retry.Delay(attempt)):
		case <-ctx.Done():
		}
	}
}

// mayPass reports whether the same request could succeed later.
func mayPass(err error) bool {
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
	app     *app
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
	bar := terminal.NewProgress(u.app.progress, "Uploading", u.size)
	_, err := u.send(ctx, http.MethodPut, io.TeeReader(io.NewSectionReader(u.content, 0, u.size), bar), u.size)
	bar.Finish()
	if err == nil {
		fmt.Fprintln(u.app.stderr, "Uploaded", terminal.Size(u.size))
	}
	return err
}

func (u uploader) send(ctx context.Context, method string, body io.Reader, size int64) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, u.url, body)
	if err != nil {
		return 0, err
	}
	request.ContentLength = size
	response, err := u.client.Do(request)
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
