package poolctl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/poolctl/internal/core"
)

// ticketMargin lets a ticket outlast its load, even where clocks differ.
const ticketMargin = 5 * time.Minute

// claimRequest puts together all that a fetcher needs. That is in memory, but for
// inline code that has had to make room.
func (l *leader) claimRequest(ctx context.Context, action core.Claim) (*rpc.ClaimRequest, error) {
	spec, source, namespace := action.Revision.Spec, &rpc.Source{}, action.Claim.GetFunctionNamespace()
	if action.IgnoresCommand && (len(spec.Command) > 0 || spec.Interface != "") {
		return nil, errors.New("the pod is older than spec.command and spec.interface, and would ignore them; restart the pool's Deployment")
	}
	request := &rpc.ClaimRequest{
		Claim: action.Claim, Source: source, Config: action.Config,
		Handler: spec.Handler, Interface: string(spec.Interface), Command: spec.Command,
	}
	if action.Revision.Source == nil {
		inline, err := l.code.Source(ctx, types.NamespacedName{Namespace: namespace, Name: action.Claim.GetFunctionName()}, action.Revision)
		if err != nil {
			return nil, err
		}
		if inline.IsZero() {
			request.Source = nil
		}
		source.Archive, source.Files = inline.Archive, make(map[string][]byte, len(inline.Files))
		for name, text := range inline.Files {
			source.Files[name] = []byte(text)
		}
		return request, nil
	}
	artifact := action.Revision.Source.Artifact
	ticket, err := blobs.Ticket(l.identity.Certificate(), blobs.Scope{
		Namespace: namespace, Digest: artifact.Digest, Expires: time.Now().Add(spec.LoadTimeout.Duration + ticketMargin),
	})
	if err != nil {
		return nil, fmt.Errorf("grant access to the store: %w", err)
	}
	source.Blob = &rpc.Blob{
		Address: l.storeAddress, Namespace: namespace, Ticket: ticket,
		Digest: artifact.Digest, Size: artifact.Size, FileName: artifact.FileName,
	}
	return request, nil
}
