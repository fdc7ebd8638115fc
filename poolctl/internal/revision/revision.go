// Package revision names the revisions of a Function, and keeps them as
// ControllerRevisions.
package revision

import (
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"hash"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/spec/identity"
	"simmer.dev/simmer/poolctl/internal/core"
)

// Of returns the revision of a Function's current spec, whose code is inline. Its name
// depends on the Function's UID too, so a namesake never inherits pods.
func Of(function *v1alpha1.Function) core.Revision {
	return Prepared(function, nil)
}

// Prepared is Of for a spec whose code is source's artifact.
func Prepared(function *v1alpha1.Function, source *v1alpha1.SourceStatus) core.Revision {
	sum := identify(function)
	if source != nil {
		// A revision outlives the builder's account of its progress.
		source = source.DeepCopy()
		source.Message, source.Fetch, source.Build = "", nil, nil
		sum.Write(encode(source.Artifact))
	}
	return core.Revision{Name: identity.Name(sum), Spec: identity.Revisioned(function.Spec), Source: source}
}

// NeedsBuilder is prepare.NeededFor for a Function that may come from the cache.
func NeedsBuilder(function *v1alpha1.Function) bool {
	if code := summaryOf(function); code != nil {
		return code.NeedsBuilder
	}
	return prepare.NeededFor(function)
}

// identify is identity.Of for a Function that may come from the cache.
func identify(function *v1alpha1.Function) hash.Hash {
	code := summaryOf(function)
	if code == nil {
		return identity.Of(function)
	}
	sum := sha256.New()
	_ = sum.(encoding.BinaryUnmarshaler).UnmarshalBinary(code.Identity) // This process marshalled it.
	return sum
}

func encode(value any) []byte {
	// The API's types hold nothing that JSON cannot express.
	data, _ := json.Marshal(value)
	return data
}
