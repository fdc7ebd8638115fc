package slots

import "testing"

func TestReportNamesAWaitingCallAndPrefersASampledOne(t *testing.T) {
	f := newFixture(t)
	expect := func(want Caller) {
		t.Helper()
		caller := f.TakeReport()[0].GetCaller()
		if got := (Caller{caller.GetRequestId(), caller.GetTraceParent()}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	first, sampled := Caller{RequestID: "a"}, Caller{RequestID: "c", TraceParent: "00-…"}
	head := f.RequestFor(first, "f", false)
	f.RequestFor(Caller{RequestID: "b"}, "f", false)
	expect(first)
	call := f.RequestFor(sampled, "f", false)
	expect(sampled)
	call.Release(noFault)
	expect(first)

	f.grant("pod", 3, 3)
	expect(Caller{})
	if warm := f.call(); !head.Queued() || warm.Queued() {
		t.Errorf("Queued is %t for a call that waited, and %t for one that did not", head.Queued(), warm.Queued())
	}
}
