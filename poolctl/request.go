package poolctl

import (
	"fmt"
	"time"

	"simmer.dev/simmer/internal/blobs"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/fetchers"
)

// ticketMargin lets a ticket outlast its load, even where clocks differ.
const ticketMargin = 5 * time.Minute

// claimRequest puts together all that a fetcher needs, from memory.
func claimRequest(action core.Claim, storeAddress string, identity fetchers.Identity) (*rpc.ClaimRequest, error) {
	spec, source := action.Revision.Spec, &rpc.Source{}
	request := &rpc.ClaimRequest{Claim: action.Claim, Source: source, Handler: spec.Handler, Config: action.Config}
	if action.Revision.Source == nil {
		source.Archive, source.Files = spec.Source.Archive, make(map[string][]byte, len(spec.Source.Files))
		for name, text := range spec.Source.Files {
			source.Files[name] = []byte(text)
		}
		return request, nil
	}
	artifact, namespace := action.Revision.Source.Artifact, action.Claim.GetFunctionNamespace()
	ticket, err := blobs.Ticket(identity.Certificate(), blobs.Grant{
		Namespace: namespace, Digest: artifact.Digest, Expires: time.Now().Add(spec.LoadTimeout.Duration + ticketMargin),
	})
	if err != nil {
		return nil, fmt.Errorf("grant access to the store: %w", err)
	}
	source.Blob = &rpc.Blob{
		Address: storeAddress, Namespace: namespace, Ticket: ticket,
		Digest: artifact.Digest, Size: artifact.Size, FileName: artifact.FileName,
	}
	return request, nil
}
