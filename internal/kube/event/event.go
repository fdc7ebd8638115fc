// Package event reads what Kubernetes says of an object only in its Events.
package event

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A tenant can write any number of Events.
const maxListed = client.Limit(20)

// LastMessage returns the message of object's latest Event with this reason, or "" if it has none.
// reader must ask the API server, since no cache indexes Events.
func LastMessage(ctx context.Context, reader client.Reader, object client.Object, reason string) (string, error) {
	var events corev1.EventList
	fields := client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "reason": reason}
	if err := reader.List(ctx, &events, client.InNamespace(object.GetNamespace()), fields, maxListed); err != nil {
		return "", fmt.Errorf("list the Events of %s: %w", object.GetName(), err)
	}
	if len(events.Items) == 0 {
		return "", nil
	}
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message, nil
}
