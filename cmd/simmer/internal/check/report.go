package check

import "sigs.k8s.io/controller-runtime/pkg/client"

// A Status is an outcome. A greater one is worse.
type Status int

// The outcomes.
const (
	Passed  Status = iota
	Skipped        // the check could not tell, as for want of a permission
	Warning        // functions work, but something is amiss
	Failed
)

func (s Status) String() string { return [...]string{"passed", "skipped", "warning", "failed"}[s] }

// MarshalText makes a Status a word in JSON.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// A Report is the outcome of a Run. Its Status is the worst of its checks'.
type Report struct {
	Status Status   `json:"status"`
	Checks []Result `json:"checks"`
}

// A Result is the outcome of one check.
type Result struct {
	Name   string `json:"name"`
	Claim  string `json:"claim"`
	Status Status `json:"status"`
	// Reason says why the check, or a part of it, was skipped.
	Reason   string    `json:"reason,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// A Finding is one fault, and what to do about it.
type Finding struct {
	Status    Status `json:"status"`
	Namespace string `json:"namespace,omitempty"`
	// Object is named as kubectl takes it: service/web.
	Object  string `json:"object,omitempty"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

func found(status Status, kind string, object client.Object, problem, remedy string) Finding {
	return Finding{Status: status, Namespace: object.GetNamespace(), Object: kind + "/" + object.GetName(), Problem: problem, Remedy: remedy}
}
