// Package revision names the revisions of a Function, and keeps them as
// ControllerRevisions.
package revision

import (
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"hash"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/poolctl/internal/core"
)

// Of returns the revision of a Function's current spec, whose code is inline. Its name
// depends on the Function's UID too, so a namesake never inherits pods.
func Of(function *v1alpha1.Function) core.Revision {
	return Prepared(function, nil)
}

// Prepared is Of for a spec whose code is source's artifact.
func Prepared(function *v1alpha1.Function, source *v1alpha1.SourceStatus) core.Revision {
	identity := identify(function)
	if source != nil {
		// A revision outlives the builder's account of its progress.
		source = source.DeepCopy()
		source.Message, source.Fetch, source.Build = "", nil, nil
		identity.Write(encode(source.Artifact))
	}
	return core.Revision{Name: hex.EncodeToString(identity.Sum(nil)[:5]), Spec: revisioned(function.Spec), Source: source}
}

// NeedsBuilder is prepare.Needed for a Function that may come from the cache.
func NeedsBuilder(function *v1alpha1.Function) bool {
	if code := summaryOf(function); code != nil {
		return code.NeedsBuilder
	}
	return prepare.Needed(&function.Spec)
}

// revisioned leaves out the fields whose change makes no new revision.
func revisioned(spec v1alpha1.FunctionSpec) *v1alpha1.FunctionSpec {
	spec.Lazy = false
	spec.Scaling.MinInstances, spec.Scaling.MaxInstances, spec.Scaling.IdleTimeout = 0, 0, nil
	if spec.Source.Git != nil {
		spec.Source.Git = spec.Source.Git.DeepCopy()
		spec.Source.Git.PollInterval = nil
	}
	return &spec
}

// identify returns a hash that has read a Function's spec, with its code, and its UID.
func identify(function *v1alpha1.Function) hash.Hash {
	identity := sha256.New()
	if code := summaryOf(function); code != nil {
		_ = identity.(encoding.BinaryUnmarshaler).UnmarshalBinary(code.Identity) // This process marshalled it.
		return identity
	}
	identity.Write(encode(revisioned(function.Spec)))
	identity.Write([]byte(function.UID))
	return identity
}

func encode(value any) []byte {
	// The API's types hold nothing that JSON cannot express.
	data, _ := json.Marshal(value)
	return data
}
