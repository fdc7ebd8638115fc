//go:build e2e && soak

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakStoreEvictsForANamespaceAtItsQuota(t *testing.T) {
	u := newTenant(t)
	u.Pool("python", harness.Python, 2)
	u.Upgrade("store.gracePeriod=1m", "store.namespaceQuota=1536Ki")
	code := func() string { return u.folder(harness.Files{"main.py": listingCode, "data": aboveInline()}) }
	u.create("kept", code())
	u.create("deleted", code())
	third := code()
	u.sees(u.fails(cliNotReady, "fn", "create", "third", "--env=python", "--code", third, "--route", u.Path("third")), "quota of 1536KiB")

	sum := getFunction(u.Harness, "deleted").Spec.Source.Upload.SHA256
	u.Simmer("fn", "delete", "deleted")
	u.ageMark(sum, 2*time.Minute)
	u.Simmer("fn", "update", "third", "--code", third)
	u.awaitDeletion(sum, "its namespace needs the room")
	u.wantAnswer("third", "data:614400")
	u.wantAnswer("kept", "data:614400")
}

func TestSoakStoreServesATenantBesideABusyCaller(t *testing.T) {
	const idle, askers, maxAsks = 3000, 4, 20_000
	u := newTenant(t)
	u.Pool("python", harness.Python, 2)
	store := u.Replica(harness.Store)
	address := net.JoinHostPort(store.Status.PodIP, "10250")
	config := &tls.Config{InsecureSkipVerify: true}
	for range idle {
		conn, err := tls.Dial("tcp", address, config)
		u.Must(err)
		t.Cleanup(func() { conn.Close() })
	}

	// They ask about an upload that nothing declares, which the store can tell only by a read.
	ctx, stop := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer stop()
	var refused atomic.Int64
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: askers}}
	url := "https://" + address + blobs.Path(blobs.UploadPath, u.Namespace, "none", blobs.DigestPrefix+strings.Repeat("0", 64))
	for range askers {
		asking.Go(func() {
			for i := 0; i < maxAsks && ctx.Err() == nil; i++ {
				if response, err := caller.Post(url, "", nil); err == nil {
					if response.StatusCode == http.StatusTooManyRequests {
						refused.Add(1)
					}
					_, _ = io.Copy(io.Discard, response.Body) // Only so that the connection is used again.
					response.Body.Close()
				}
				time.Sleep(5 * time.Millisecond) // It sets the pace, and waits for nothing.
			}
		})
	}

	u.create("served", u.folder(harness.Files{"main.py": listingCode, "data": aboveInline()}))
	u.wantAnswer("served", "data:614400")
	if refused.Load() == 0 {
		t.Error("the caller never reached the store's limit")
	}
	t.Logf("the caller was refused %d times, and the store uses %.0f MiB", refused.Load(), u.Metric(store, "process_resident_memory_bytes")/(1<<20))
}

// ageMark waits until the store has found an upload unnamed, and makes that longer ago.
func (u cliUser) ageMark(sum string, age time.Duration) {
	volume := u.Kubectl("get", "persistentvolume", "simmer-store", "--output=jsonpath={.spec.local.path}")
	u.Eventually("the store has marked the upload", func() error {
		return os.Chtimes(filepath.Join(volume, "store", "unused", u.Namespace, sum), time.Time{}, time.Now().Add(-age))
	})
}

func (u cliUser) awaitDeletion(sum, cause string) {
	u.Eventually(fmt.Sprintf("the store logs a deletion since %q", cause), func() error {
		log := u.Kubectl("logs", "--namespace", harness.SystemNamespace, "deployment/simmer-store")
		for line := range strings.Lines(log) {
			if holdsAll(line, []string{"Deleted a blob", u.Namespace, blobs.DigestPrefix + sum, cause}) == nil {
				return nil
			}
		}
		return errors.New(log)
	})
}
