package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

func (f *fetcher) url(ctx context.Context, source *v1alpha1.URLSource) (Result, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source.URL, nil)
	if err != nil {
		return Result{}, prepare.Fail(api.ReasonInvalidSource, "the URL is not valid: %v", withoutURL(err))
	}
	client, err := f.client(req.URL, "")
	if err != nil {
		return Result{}, err
	}
	// A query may be a signature.
	shown := (&url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: req.URL.Path}).String()
	fmt.Fprintln(f.log, "Downloading", shown)
	resp, err := client.Do(req)
	if err != nil {
		return Result{}, fmt.Errorf("download %s: %w", shown, withoutURL(err))
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status == http.StatusNotFound, status == http.StatusGone:
		return Result{}, prepare.Fail(api.ReasonSourceNotFound, "%s answered %d %s; correct the URL, or give it credentials", shown, status, http.StatusText(status))
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return Result{}, fmt.Errorf("%s answered %d %s; %s", shown, status, http.StatusText(status), checkSecret)
	case status != http.StatusOK:
		return Result{}, fmt.Errorf("%s answered %d %s", shown, status, http.StatusText(status))
	case resp.ContentLength > blobs.MaxBytes:
		return Result{}, errTooLarge
	}
	path, digest, err := f.create("download", func(w io.Writer) error {
		n, err := io.Copy(w, resp.Body)
		if err == nil && n == 0 {
			return errors.New("the file is empty")
		}
		return err
	})
	if err != nil {
		return Result{}, fmt.Errorf("download %s: %w", shown, err)
	}
	result := Result{Resolved: digest, Path: path}
	switch want := strings.ToLower(source.SHA256); {
	case want != "" && digest != blobs.DigestPrefix+want:
		return Result{}, prepare.Fail(api.ReasonChecksumMismatch, "%s has the checksum %s, not %s; if that is the right file, correct sha256",
			shown, strings.TrimPrefix(digest, blobs.DigestPrefix), want)
	case want == "" && isWebPage(path):
		return Result{}, fmt.Errorf("%s is a web page, perhaps for logging in; give the address of the raw file, and credentials if it needs them", shown)
	case !isArchive(path):
		result.FileName = prepare.FileName(source.URL)
	}
	return result, nil
}

const checkSecret = "check the Secret that secretName names"

func isWebPage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 512)) // What cannot be read does not match.
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(string(start))), "<!doctype html")
}

// withoutURL drops the address from an error. After a redirect it may hold a signature.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
