package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// A snapshot is what top shows at one moment. Scripts rely on its JSON.
type snapshot struct {
	Time time.Time `json:"time"`
	// Pools is nil if the user may not list them, and poolsRefused then says why.
	Pools        []poolSummary     `json:"pools"`
	Functions    []functionSummary `json:"functions"`
	poolsRefused error
}

type poolSummary struct {
	Namespace   string `json:"namespace"`
	Environment string `json:"environment"`
	Spare       int32  `json:"spare"`
	Desired     int32  `json:"desired"`
	Claimed     int32  `json:"claimed"`
	Functions   int    `json:"functions"`
}

type functionSummary struct {
	Namespace     string              `json:"namespace"`
	Name          string              `json:"name"`
	Environment   string              `json:"environment"`
	Reason        string              `json:"reason"`
	Revision      string              `json:"revision"`
	Instances     int32               `json:"instances"`
	MinInstances  int32               `json:"minInstances"`
	MaxInstances  int32               `json:"maxInstances"`
	LastColdStart *v1alpha1.ColdStart `json:"lastColdStart,omitempty"`
	LastFailure   *failureSummary     `json:"lastFailure,omitempty"`
}

type failureSummary struct {
	Time   metav1.Time `json:"time"`
	Reason string      `json:"reason"`
}

func (a *app) takeSnapshot(ctx context.Context, flags listFlags) (*snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, topLookLimit)
	defer cancel()
	s := &snapshot{Time: time.Now(), Functions: []functionSummary{}}

	var functions v1alpha1.FunctionList
	if err := a.client.List(ctx, &functions, a.scope(flags)); err != nil {
		return nil, fmt.Errorf("list functions: %w", err)
	}
	users := map[[2]string]int{}
	for _, fn := range functions.Items {
		s.Functions = append(s.Functions, summarize(&fn))
		users[[2]string{fn.Namespace, fn.Spec.Environment}]++
	}
	slices.SortFunc(s.Functions, func(x, y functionSummary) int {
		return cmp.Or(cmp.Compare(y.Instances, x.Instances), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})

	pools, err := pool.List(ctx, a.client, string(a.scope(flags)))
	if apierrors.IsForbidden(err) {
		s.poolsRefused = err
		return s, nil
	}
	s.Pools = make([]poolSummary, len(pools))
	for i, p := range pools {
		s.Pools[i] = poolSummary{p.Namespace, p.Environment, p.Spare, p.Desired, p.Claimed, users[[2]string{p.Namespace, p.Environment}]}
	}
	return s, err
}

func summarize(fn *v1alpha1.Function) functionSummary {
	_, reason, _ := readiness(fn.Status.Conditions, fn.Status.ObservedGeneration, fn.Generation)
	summary := functionSummary{
		Namespace: fn.Namespace, Name: fn.Name, Environment: fn.Spec.Environment, Reason: reason, Revision: fn.Status.Revision,
		Instances: fn.Status.Instances, MinInstances: fn.Spec.Scaling.MinInstances, MaxInstances: fn.Spec.Scaling.MaxInstances,
		LastColdStart: fn.Status.LastColdStart,
	}
	if failure := fn.Status.LastFailure; failure != nil {
		summary.LastFailure = &failureSummary{failure.Time, failure.Reason}
	}
	return summary
}

func (s *snapshot) poolListing() *listing {
	l := &listing{plural: "environments", columns: []string{"ENVIRONMENT", "SPARE", "CLAIMED", "FUNCTIONS"}}
	for _, p := range s.Pools {
		l.rows = append(l.rows, row{p.Namespace, []any{p.Environment, fmt.Sprintf("%d/%d", p.Spare, p.Desired), p.Claimed, p.Functions}})
	}
	return l
}

func (s *snapshot) functionListing() *listing {
	l := &listing{
		plural:      "functions",
		columns:     []string{"FUNCTION", "ENVIRONMENT", "REASON", "INSTANCES", "COLD-START", "FAILED"},
		wideColumns: []string{"FAILURE", "REVISION", "LOADED", "WAIT", "CLAIM", "FETCH", "LOAD"},
	}
	for _, fn := range s.Functions {
		failure, start := cmp.Or(fn.LastFailure, &failureSummary{}), cmp.Or(fn.LastColdStart, &v1alpha1.ColdStart{})
		took := func(d time.Duration) string {
			if fn.LastColdStart == nil {
				return ""
			}
			return roughly(d)
		}
		l.rows = append(l.rows, row{fn.Namespace, []any{
			fn.Name, fn.Environment, fn.Reason, fmt.Sprintf("%d/%d", fn.Instances, fn.MaxInstances), took(lengthOf(start)), age(failure.Time),
			failure.Reason, fn.Revision, age(start.Time),
			took(start.Wait.Duration), took(start.Claim.Duration), took(start.Fetch.Duration), took(start.Load.Duration),
		}})
	}
	return l
}

func lengthOf(start *v1alpha1.ColdStart) time.Duration {
	return start.Wait.Duration + start.Claim.Duration + start.Fetch.Duration + start.Load.Duration
}

// roughly spells a duration in a unit that suits a cold start.
func roughly(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2fs", d.Seconds())
}
