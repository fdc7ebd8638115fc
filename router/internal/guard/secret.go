package guard

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

// A router and poolctl each learn for themselves that a Route names another Secret,
// and either may be first. So a call waits this long for a Secret that is on its
// way, and one that no Route names is kept for as long.
const (
	secretSyncTimeout  = 2 * time.Second
	secretPollInterval = 10 * time.Millisecond
)

// A secret is a credential, ready for use. It never changes.
type secret struct {
	// problem is nil if it can be used.
	problem *Problem
	pending bool

	// entries are in order of name, so that all routers give a value the same one.
	entries []entry
	// For JWTs: the issuer's keys, and the roots with which to fetch them.
	keys  []jose.JSONWebKey
	roots *x509.CertPool
}

type entry struct {
	name  string
	value []byte
}

// A secretRef follows a credential as it changes.
type secretRef struct {
	set *Set
	key routeauth.Key
}

var noSecret = &secret{}

func (r secretRef) get() *secret {
	if r.key.Secret == "" {
		return noSecret
	}
	if found, ok := r.set.secrets.Load(r.key); ok {
		return found.(*secret)
	}
	return parseSecret(r.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_PENDING, ""))
}

// await is get for a call, which gives a pending secret time to arrive.
func (r secretRef) await(ctx context.Context) *secret {
	s := r.get()
	if s.pending {
		// If time runs out, the secret's problem says so.
		_ = wait.PollUntilContextTimeout(ctx, secretPollInterval, secretSyncTimeout, false, func(context.Context) (bool, error) {
			s = r.get()
			return !s.pending, nil
		})
	}
	return s
}

func (r secretRef) problem() *Problem { return r.get().problem }

func parseSecret(credential *rpc.Credential) *secret {
	name, cause := credential.GetSecret(), credential.GetProblem()
	invalid := func(cause string) *secret {
		return &secret{problem: &Problem{api.ReasonInvalidSecret, fmt.Sprintf("the Secret %q cannot be used: %s", name, cause)}}
	}
	switch credential.GetState() {
	case rpc.CredentialState_CREDENTIAL_STATE_PRESENT:
	case rpc.CredentialState_CREDENTIAL_STATE_PENDING:
		message := fmt.Sprintf("poolctl has yet to read the Secret %q", name)
		if cause != "" {
			message += ": " + cause
		}
		return &secret{pending: true, problem: &Problem{api.ReasonUpdating, message}}
	case rpc.CredentialState_CREDENTIAL_STATE_MISSING:
		return &secret{problem: &Problem{api.ReasonSecretNotFound,
			fmt.Sprintf("there is no Secret %q in this namespace; create it, or change spec.auth", name)}}
	default:
		return invalid(cause)
	}

	s, entries := &secret{}, credential.GetEntries()
	if credential.GetUse() != rpc.CredentialUse_CREDENTIAL_USE_JWT {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			s.entries = append(s.entries, entry{name, entries[name]})
		}
		return s
	}
	if document := entries[routeauth.EntryJWKS]; document != nil {
		var err error
		s.keys, err = parseKeys(document)
		if err != nil {
			return invalid(routeauth.EntryJWKS + " " + err.Error())
		}
	}
	if certificates := entries[routeauth.EntryCA]; certificates != nil {
		s.roots = x509.NewCertPool()
		if !s.roots.AppendCertsFromPEM(certificates) {
			return invalid(routeauth.EntryCA + " has no certificate in PEM")
		}
	}
	return s
}
