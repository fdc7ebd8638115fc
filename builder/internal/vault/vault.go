// Package vault is the builder's side of the store: it signs its own tickets, and
// those of its Jobs.
package vault

import (
	"context"
	"crypto/tls"
	"io"
	"time"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

// ticketLifetime covers one request, and clocks that differ.
const ticketLifetime = 15 * time.Minute

// An Identity is the builder's certificate and roots, as package certs keeps them.
type Identity interface {
	Certificate() *tls.Certificate
	Roots() (pem []byte, changed <-chan struct{})
}

// A Vault is a client of the store that needs no tickets.
type Vault struct {
	address  string
	identity Identity
	client   *blobs.Client
}

// New returns a Vault for the store at a host and port.
func New(address string, identity Identity) *Vault {
	v := &Vault{address: address, identity: identity}
	v.client = blobs.NewClient(address, v.roots)
	return v
}

func (v *Vault) roots() []byte {
	pem, _ := v.identity.Roots()
	return pem
}

func (v *Vault) ticket(g blobs.Grant, lifetime time.Duration) (string, error) {
	g.Expires = time.Now().Add(lifetime)
	return blobs.Ticket(v.identity.Certificate(), g)
}

// Delegate fills in what a Job needs to read access.Digest, or to write access.Key.
func (v *Vault) Delegate(access *prepare.Store, lifetime time.Duration) (err error) {
	access.Address, access.Roots = v.address, string(v.roots())
	grant := blobs.Grant{Namespace: access.Namespace, Digest: access.Digest, Key: access.Key, Write: access.Key != "", PodOnly: true}
	access.Ticket, err = v.ticket(grant, lifetime+ticketLifetime)
	return err
}

// Get is blobs.Client.Get.
func (v *Vault) Get(ctx context.Context, namespace, digest string) (io.ReadCloser, error) {
	ticket, err := v.ticket(blobs.Grant{Namespace: namespace, Digest: digest}, ticketLifetime)
	if err != nil {
		return nil, err
	}
	return v.client.Get(ctx, ticket, namespace, digest)
}

// Stat is blobs.Client.Stat.
func (v *Vault) Stat(ctx context.Context, namespace, digest string) (int64, error) {
	ticket, err := v.ticket(blobs.Grant{Namespace: namespace, Digest: digest}, ticketLifetime)
	if err != nil {
		return 0, err
	}
	return v.client.Stat(ctx, ticket, namespace, digest)
}

// Put is blobs.Client.Put.
func (v *Vault) Put(ctx context.Context, namespace, key string, content io.Reader) (blobs.Result, error) {
	ticket, err := v.ticket(blobs.Grant{Namespace: namespace, Key: key, Write: true}, ticketLifetime)
	if err != nil {
		return blobs.Result{}, err
	}
	return v.client.Put(ctx, ticket, namespace, key, content)
}

// Lookup is blobs.Client.Lookup.
func (v *Vault) Lookup(ctx context.Context, namespace, key string) (blobs.Result, error) {
	ticket, err := v.ticket(blobs.Grant{Namespace: namespace, Key: key}, ticketLifetime)
	if err != nil {
		return blobs.Result{}, err
	}
	return v.client.Lookup(ctx, ticket, namespace, key)
}
