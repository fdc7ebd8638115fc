// Package storeclient is the builder's side of the store: it signs its own tickets, and
// those of its Jobs.
package storeclient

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

// A Client of the store signs a ticket for each request.
type Client struct {
	address  string
	identity Identity
	store    *blobs.Client
}

// New returns a Client for the store at a host and port.
func New(address string, identity Identity) *Client {
	c := &Client{address: address, identity: identity}
	c.store = blobs.NewClient(address, c.roots)
	return c
}

func (c *Client) roots() []byte {
	pem, _ := c.identity.Roots()
	return pem
}

func (c *Client) ticket(g blobs.Scope, lifetime time.Duration) (string, error) {
	g.Expires = time.Now().Add(lifetime)
	return blobs.Ticket(c.identity.Certificate(), g)
}

// Delegate fills in what a Job needs to read access.Digest, or to write access.Key.
func (c *Client) Delegate(access *prepare.Store, lifetime time.Duration) (err error) {
	access.Address, access.Roots = c.address, string(c.roots())
	grant := blobs.Scope{Namespace: access.Namespace, Digest: access.Digest, Key: access.Key, Write: access.Key != "", PodOnly: true}
	access.Ticket, err = c.ticket(grant, lifetime+ticketLifetime)
	return err
}

// Get is blobs.Client.Get.
func (c *Client) Get(ctx context.Context, namespace, digest string) (io.ReadCloser, error) {
	ticket, err := c.ticket(blobs.Scope{Namespace: namespace, Digest: digest}, ticketLifetime)
	if err != nil {
		return nil, err
	}
	return c.store.Get(ctx, ticket, namespace, digest)
}

// Stat is blobs.Client.Stat.
func (c *Client) Stat(ctx context.Context, namespace, digest string) (int64, error) {
	ticket, err := c.ticket(blobs.Scope{Namespace: namespace, Digest: digest}, ticketLifetime)
	if err != nil {
		return 0, err
	}
	return c.store.Stat(ctx, ticket, namespace, digest)
}

// Put is blobs.Client.Put.
func (c *Client) Put(ctx context.Context, namespace, key string, content io.Reader) (blobs.Result, error) {
	ticket, err := c.ticket(blobs.Scope{Namespace: namespace, Key: key, Write: true}, ticketLifetime)
	if err != nil {
		return blobs.Result{}, err
	}
	return c.store.Put(ctx, ticket, namespace, key, content)
}

// Lookup is blobs.Client.Lookup.
func (c *Client) Lookup(ctx context.Context, namespace, key string) (blobs.Result, error) {
	ticket, err := c.ticket(blobs.Scope{Namespace: namespace, Key: key}, ticketLifetime)
	if err != nil {
		return blobs.Result{}, err
	}
	return c.store.Lookup(ctx, ticket, namespace, key)
}
