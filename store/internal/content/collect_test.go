package content

import (
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/store/internal/bucket"
)

// The server's tests cover the rest, on both kinds of bucket.
func TestCollectorLeavesABlobKeptAfterItWasChosen(t *testing.T) {
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	objects, err := bucket.Open(ctx, "file://"+t.TempDir())
	check(objects, err)
	s := Store{objects, objects.Space}
	added, err := s.Add(ctx, "shop", strings.NewReader("code"), nil)
	check(added, err)
	id, due := ID{"shop", added.Digest}, time.Now().Add(-time.Minute)
	mark := func() {
		check(nil, objects.Write(ctx, id.in(marksFolder), strings.NewReader("")))
	}
	wantDeleted := func(when string, due time.Time, want bool) {
		if deleted, err := s.deleteIfMarked(ctx, id, nil, due); deleted != want || err != nil {
			t.Fatalf("%s: deleted is %t, with the error %v", when, deleted, err)
		}
	}

	mark()
	check(s.Keep(ctx, id))
	wantDeleted("once it is kept", time.Now(), false)
	mark()
	wantDeleted("once another collector has marked it afresh", due, false)
	wantDeleted("at the end of that grace period", time.Now(), true)
}
