package loader

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"simmer.dev/simmer/runtimes/control"
)

// awaitLimit is how long Await waits. The work takes milliseconds.
const awaitLimit = time.Minute

// listen opens the control socket, and then leaves its address on the volume for any UID to read.
//
// The socket is abstract, so it belongs to the pod's network namespace. One on the volume would not do:
// gVisor mounts a volume anew for each container, and keeps a socket within the mount where it was made.
func listen(volume *os.Root) (net.Listener, control.Address, error) {
	socket := "@simmer-" + rand.Text()
	if runtime.GOOS != "linux" { // Only Linux has abstract sockets, and only tests run elsewhere.
		socket = filepath.Join(os.TempDir(), socket)
	}
	address := control.NewAddress(socket)
	l, err := net.Listen("unix", socket)
	if err != nil {
		return nil, address, err
	}
	if err := replace(volume, addressPath, bytes.NewReader(address.Encode()), 0o644); err != nil {
		return nil, address, errors.Join(err, l.Close())
	}
	return l, address, nil
}

// Await returns once a fetcher has put the loader in dir and listens for it.
// As the fetcher's postStart hook, it holds back the runtime container till then.
func Await(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, awaitLimit)
	defer cancel()
	for {
		err := probe(dir)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the fetcher has not installed the loader; see the fetcher's log: %w", err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// probe shows no key, since a fetcher that is serving its loader would not answer.
func probe(dir string) error {
	// The address appears after the files do.
	address, err := control.ReadAddress(filepath.Join(dir, addressPath))
	if err != nil {
		return err
	}
	conn, err := net.Dial("unix", address.Socket)
	if err != nil {
		return err
	}
	return conn.Close()
}
