package bucket

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestCreateActsOnS3sErrorCodeWhateverItsRequestID(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	type answer struct {
		status int
		code   string
	}
	taken, conflict := answer{http.StatusPreconditionFailed, "PreconditionFailed"}, answer{http.StatusConflict, "ConditionalRequestConflict"}
	for name, test := range map[string]struct {
		answers                  []answer
		written, exists, missing bool
	}{
		"taken":               {answers: []answer{taken}, exists: true},
		"missing":             {answers: []answer{{http.StatusNotFound, "NoSuchKey"}}, missing: true},
		"denied":              {answers: []answer{{http.StatusForbidden, "AccessDenied"}}},
		"a rival write wins":  {answers: []answer{conflict, taken}, exists: true},
		"a rival write fails": {answers: []answer{conflict, conflict, {status: http.StatusOK}}, written: true},
		"conflicts go on":     {answers: slices.Repeat([]answer{conflict}, createAttempts)},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			s3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "content") || r.Header.Get("If-None-Match") != "*" {
					t.Errorf("got the body %q and the header %v, want a whole conditional write", body, r.Header)
				}
				next := test.answers[min(int(requests.Add(1)), len(test.answers))-1]
				w.Header().Set("X-Amz-Request-Id", "A301B")
				w.WriteHeader(next.status)
				if next.code != "" {
					_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><RequestId>A301B</RequestId></Error>", next.code)
				}
			}))
			defer s3.Close()
			b, err := Open(t.Context(), "s3://simmer?use_path_style=true&region=local&endpoint="+s3.URL)
			if err != nil {
				t.Fatal(err)
			}
			defer b.Close()

			err = b.Create(t.Context(), "key", "content")
			if (err == nil) != test.written || errors.Is(err, fs.ErrExist) != test.exists || errors.Is(err, fs.ErrNotExist) != test.missing {
				t.Errorf("got %v, want written=%t, exists=%t and missing=%t", err, test.written, test.exists, test.missing)
			}
			if got := int(requests.Load()); got != len(test.answers) {
				t.Errorf("S3 got %d requests, want %d", got, len(test.answers))
			}
		})
	}
}
