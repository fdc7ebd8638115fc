// Package asyncstore hands the router's async calls to the broker.
package asyncstore

import (
	"context"
	"errors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/proxy"
)

type store struct {
	broker       *async.Broker
	maxBodyBytes int64
}

// Open returns nil if no broker is configured. Its connection lasts until ctx ends.
func Open(ctx context.Context, broker async.Config, maxBodyBytes int64) proxy.Async {
	if broker.URL == "" {
		return nil
	}
	return store{async.Connect(ctx, broker), maxBodyBytes}
}

func (s store) MaxBodyBytes() int64 { return s.maxBodyBytes }

func (s store) Store(ctx context.Context, request *proxy.AsyncCall) (string, error) {
	call := &async.Call{
		Function: request.Function, Method: request.Method, Target: request.Target, Host: request.Host,
		Header: request.Header, Body: request.Body,
	}
	switch err := s.broker.Store(ctx, call); {
	case errors.Is(err, async.ErrBacklogFull):
		return "", &slots.Refusal{Reason: api.ReasonBacklogFull, Message: err.Error()}
	case errors.Is(err, async.ErrTooLarge):
		return "", &slots.Refusal{Reason: api.ReasonBodyTooLarge, Message: err.Error()}
	case err != nil:
		return "", err
	}
	return call.ID, nil
}
