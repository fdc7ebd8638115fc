// Package s3test runs SeaweedFS as an S3 server for tests.
package s3test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob" // s3:// URLs
)

// A Server lasts as long as its test.
type Server struct {
	// Keys are the variables that hold its credentials.
	Keys     map[string]string
	endpoint string
}

// NewBucket returns the URL of a place that is empty.
func (s Server) NewBucket() string {
	return fmt.Sprintf("s3://simmer?endpoint=http://%s&use_path_style=true&region=local&prefix=%s/", s.endpoint, rand.Text())
}

// Start returns once a server on that address takes writes. It gives the test's
// process the server's credentials, and no way to find any others.
func Start(t *testing.T, ip string) Server {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start S3: %v", err)
		}
	}
	s := Server{Keys: map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": rand.Text()}}
	for _, variables := range []map[string]string{s.Keys, {
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	}} {
		for name, value := range variables {
			t.Setenv(name, value)
		}
	}
	dir, err := os.MkdirTemp("", "s3") //nolint:usetesting // A test's name is too long for the path of a socket.
	check(err)
	t.Cleanup(func() { check(os.RemoveAll(dir)) })

	args := []string{
		"server", "-s3", "-dir=" + dir, "-ip=" + ip, "-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=1MiB",
		"-filer.localSocket=" + filepath.Join(dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	var listeners []net.Listener
	for _, flag := range []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"} {
		l, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
		check(err)
		listeners, args = append(listeners, l), append(args, "-"+flag+"="+strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	for _, l := range listeners {
		check(l.Close())
	}
	s.endpoint = listeners[0].Addr().String()

	log, err := os.Create(filepath.Join(dir, "log"))
	check(err)
	defer log.Close()
	weed := exec.CommandContext(t.Context(), "weed", args...)
	weed.Dir, weed.Stdout, weed.Stderr = dir, log, log
	check(weed.Start())
	t.Cleanup(func() { _ = weed.Wait() }) // It is killed.

	bucket, err := blob.OpenBucket(t.Context(), s.NewBucket())
	check(err)
	defer bucket.Close()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := bucket.WriteAll(t.Context(), "probe", make([]byte, 1<<20), nil)
		if err == nil {
			return s
		}
		if time.Since(start) > 2*time.Minute {
			output, _ := os.ReadFile(log.Name())
			t.Fatalf("S3 takes no writes: %v\n%s", err, output)
		}
	}
}
