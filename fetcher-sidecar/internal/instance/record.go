package instance

import (
	"cmp"
	"errors"
	"io/fs"

	"google.golang.org/protobuf/proto"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/statedir"
	"simmer.dev/simmer/internal/rpc"
)

// Each step has a file that is written once. Replacing a single file would be
// slower: ext4 starts writing to disk when a rename overwrites.
const (
	claimFile  = "claim"
	loadedFile = "loaded"
	endFile    = "end"
)

// errDamaged means that a record exists but says nothing, as after a power cut.
var errDamaged = errors.New("damaged record")

func writeRecord(dir statedir.Dir, file string, message proto.Message) error {
	content, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return dir.Write(file, content)
}

func readRecord(dir statedir.Dir, file string, message proto.Message) (found bool, err error) {
	content, err := dir.Read(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case len(content) == 0 || proto.Unmarshal(content, message) != nil:
		return false, errDamaged
	}
	return true, nil
}

// restore returns the status with which a fetcher starts. A pod that was serving
// is STARTING, with its claim, until the runtime is seen to be serving still.
func restore(dir statedir.Dir) (*rpc.FetcherStatus, error) {
	claim, serving, status := &rpc.Claim{}, &rpc.FetcherStatus{}, &rpc.FetcherStatus{}
	claimed, claimErr := readRecord(dir, claimFile, claim)
	loaded, loadedErr := readRecord(dir, loadedFile, serving)
	ended, endErr := readRecord(dir, endFile, status)
	switch err := errors.Join(claimErr, loadedErr, endErr); {
	case errors.Is(err, errDamaged), err == nil && loaded && !claimed:
		status = &rpc.FetcherStatus{State: rpc.FetcherStatus_FAILED, Failure: recordLost()}
	case err != nil:
		return nil, err
	case ended:
	case claimed && !loaded:
		status.State = rpc.FetcherStatus_FAILED
		status.Failure = Failure(api.ReasonLoadInterrupted,
			"the fetcher restarted while the function was loading; if that recurs, raise "+api.AnnotationFetcherMemory+" on the pool", "")
	default:
		status.State = rpc.FetcherStatus_STARTING
	}
	if claimed {
		status.Claim = cmp.Or(serving.GetClaim(), claim) // The load may have lowered its concurrency.
	}
	return status, nil
}
