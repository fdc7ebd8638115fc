package liveness

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A script says what the node "n" does in each round, beside two nodes that are well.
type script struct {
	// answersUntil is the last round in which it answers, and renewsUntil the last in which it may renew its Lease.
	answersUntil, renewsUntil int
	duration                  time.Duration
	noReadyPod                bool
	notReadyFrom              int
	// readsFailIn is a round in which the API server is away.
	readsFailIn int
}

const never = 1000

// play returns the round in which each state is first seen, and how often the Lease was read.
func (s script) play() (first map[State]int, reads int) {
	var d Detector
	first = map[State]int{}
	for round := 1; round <= 120; round++ {
		n := Node{HasReadyPod: !s.noReadyPod, NotReady: s.notReadyFrom > 0 && round >= s.notReadyFrom}
		for _, read := range d.Advance(map[string]Node{"n": n, "a": {HasReadyPod: true}, "b": {HasReadyPod: true}}) {
			reads++
			lease := Lease{strconv.Itoa(min(round, s.renewsUntil) / int(s.duration/4/Round)), s.duration}
			if round == s.readsFailIn || s.readsFailIn == never {
				lease = Lease{}
			}
			d.LeaseRead(read, lease)
		}
		d.Answered("a")
		d.Answered("b")
		if round <= s.answersUntil {
			d.Answered("n")
		}
		if state := d.Statuses()["n"].State; first[state] == 0 {
			first[state] = round
		}
	}
	return first, reads
}

func TestVerdicts(t *testing.T) {
	const usual = 40 * time.Second
	for name, test := range map[string]struct {
		script
		want      map[State]int
		mostReads int
	}{
		"it is well": {script{answersUntil: never, renewsUntil: never, duration: usual}, map[State]int{Up: 1}, 0},
		"it dies": {
			script{answersUntil: 10, renewsUntil: 10, duration: usual, notReadyFrom: 60},
			map[State]int{Up: 1, Suspect: 12, Silent: 17, Lost: 24}, 50,
		},
		"it dies, and its kubelet has a longer Lease": {
			script{answersUntil: 10, renewsUntil: 10, duration: 2 * usual},
			map[State]int{Up: 1, Suspect: 12, Silent: 17, Lost: 34}, never,
		},
		"a failed read starts the count again": {
			script{answersUntil: 10, renewsUntil: 10, duration: usual, readsFailIn: 20},
			map[State]int{Up: 1, Suspect: 12, Silent: 17, Lost: 33}, never,
		},
		"with no Lease it takes Kubernetes' word": {
			script{answersUntil: 10, duration: usual, readsFailIn: never, notReadyFrom: 60},
			map[State]int{Up: 1, Suspect: 12, Lost: 62}, never,
		},
		"only its kubelet stops": {script{answersUntil: never, renewsUntil: 10, duration: usual, notReadyFrom: 60}, map[State]int{Up: 1}, 0},
		"only its pods are out of reach": {
			script{answersUntil: 15, renewsUntil: never, duration: usual}, map[State]int{Up: 1, Suspect: 17}, 13,
		},
		"its pods have yet to start": {script{renewsUntil: never, duration: usual, noReadyPod: true}, map[State]int{Unknown: 1, Up: 10}, 18},
		"it died before its pods started": {
			script{duration: usual, noReadyPod: true}, map[State]int{Unknown: 1, Lost: 15}, never,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, reads := test.play()
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("the first round of each state (-want +got):\n%s", diff)
			}
			if reads > test.mostReads {
				t.Errorf("the Lease was read %d times, want at most %d", reads, test.mostReads)
			}
		})
	}
}

func TestVerdictsTakeMoreEvidenceWhenMostNodesAreQuiet(t *testing.T) {
	var d Detector
	first := map[State]int{}
	for round := 1; round <= 70; round++ {
		dead := Node{HasReadyPod: true, NotReady: round >= 60}
		for _, read := range d.Advance(map[string]Node{"own": {HasReadyPod: true}, "a": dead, "b": dead}) {
			d.LeaseRead(read, Lease{"1", 40 * time.Second})
		}
		d.Answered("own")
		if round <= 10 {
			d.Answered("a")
			d.Answered("b")
		}
		if state := d.Statuses()["a"].State; first[state] == 0 {
			first[state] = round
		}
	}
	if diff := cmp.Diff(map[State]int{Up: 1, Suspect: 12, Silent: 24, Lost: 62}, first); diff != "" {
		t.Errorf("the first round of each state (-want +got):\n%s", diff)
	}
}

func TestSlowReadCountsOnlyUntilItWasSent(t *testing.T) {
	var d Detector
	nodes := map[string]Node{"n": {}, "a": {}}
	lease := Lease{"1", 40 * time.Second}
	var held []Read
	for round := range 60 {
		held = append(held, d.Advance(nodes)...)
		d.Answered("a")
		if round == 2 {
			d.LeaseRead(held[0], lease)
		}
	}
	d.LeaseRead(held[1], lease)
	if got := d.Statuses()["n"].State; len(held) != 2 || got != Unknown {
		t.Errorf("after %d reads the state is %d, want 2 and Unknown", len(held), got)
	}
}

func TestOnlyAReplicaWithALiveTwinIsEvicted(t *testing.T) {
	nodes := map[string]Status{"up": {State: Up}, "silent": {State: Silent}, "lost": {State: Lost}}
	got := Evictable([]Replica{
		{"router-1", "router", "lost"}, {"router-2", "router", "up"}, {"router-3", "router", "silent"},
		{"store-1", "store", "lost"},
		{"webhook-1", "webhook", "lost"}, {"webhook-2", "webhook", "lost"}, {"webhook-3", "webhook", "silent"},
	}, nodes)
	if diff := cmp.Diff([]Replica{{"router-1", "router", "lost"}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
