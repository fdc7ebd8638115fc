// Package identity says when two specs of a Function are the same revision.
package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"

	"simmer.dev/simmer/api/v1alpha1"
)

// Of returns a hash that has read a Function's spec, with its inline code, and its UID.
func Of(function *v1alpha1.Function) hash.Hash {
	spec, _ := json.Marshal(Revisioned(function.Spec)) // The API's types hold nothing that JSON cannot express.
	identity := sha256.New()
	identity.Write(spec)
	identity.Write([]byte(function.UID))
	return identity
}

// Name returns the name of the revision that has an identity.
func Name(identity hash.Hash) string { return hex.EncodeToString(identity.Sum(nil)[:5]) }

// Revisioned leaves out the fields whose change makes no new revision.
func Revisioned(spec v1alpha1.FunctionSpec) *v1alpha1.FunctionSpec {
	spec.Lazy = false
	spec.Scaling.MinInstances, spec.Scaling.MaxInstances, spec.Scaling.IdleTimeout = 0, 0, nil
	if spec.Source.Git != nil {
		spec.Source.Git = spec.Source.Git.DeepCopy()
		spec.Source.Git.PollInterval = nil
	}
	return &spec
}
