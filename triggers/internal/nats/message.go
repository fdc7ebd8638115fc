package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/x/headername"
	"simmer.dev/simmer/triggers/internal/delivery"
)

// The headers of responses and dead letters, besides api.HeaderError and api.HeaderTrigger.
const (
	headerEventID = "X-Simmer-Event-Id"
	headerSubject = "X-Simmer-Subject"
	headerStatus  = "X-Simmer-Status"
	headerMessage = "X-Simmer-Error-Message"
)

// handle acknowledges a message only once all that follows from it has been done.
// Whatever goes wrong before then, the server sends it again.
func (s *subscription) handle(ctx context.Context, message jetstream.Msg) {
	origin, err := message.Metadata()
	if err != nil {
		s.sink.Warn("", api.ReasonBrokerRefused, fmt.Sprintf("got a message that is not from a stream: %v", err))
		return
	}
	if s.keeper.refreshIfKept(message, origin) {
		return
	}
	defer async.KeepInProgress(message, progressInterval)()
	// A stream that is made again counts from 1 again, so the time is part of the ID.
	id := fmt.Sprintf("%s-%d-%d", origin.Stream, origin.Sequence.Stream, origin.Timestamp.UnixNano())
	event := s.event(message, id, origin.Timestamp)
	outgoing := func(data []byte, header nats.Header, kind string) *nats.Msg {
		header.Set(jetstream.MsgIDHeader, strings.Join([]string{string(s.trigger.UID), id, kind}, "-"))
		header.Set(api.HeaderTrigger, s.trigger.Name)
		header.Set(headerEventID, event.ID)
		header.Set(headerSubject, message.Subject())
		return &nats.Msg{Data: data, Header: header}
	}

	deliver := s.sink.Deliver
	if s.keeper.takeReturning(origin) {
		deliver = s.sink.DeliverOnce
	}
	result := deliver(ctx, event)
	if result.OK() && s.responses != nil {
		err := nats.ErrMaxPayload
		if !result.Truncated {
			_, err = s.publish(ctx, s.responses, event.ID, outgoing(result.Body, responseHeader(result), "response"))
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			result.Reason, result.Message = api.ReasonResponseTooLarge, "the function ran, but its answer is over 1 MiB, or too large for the server"
			s.sink.Warn(event.ID, result.Reason, result.Message)
		} else if err != nil {
			result.Reason = api.ReasonInterrupted
		}
	}
	var deadLettered bool
	if !result.OK() && result.Reason != api.ReasonInterrupted && s.deadLetters != nil {
		deadLettered, err = s.publishDeadLetter(ctx, event.ID, outgoing(message.Data(), deadLetterHeader(message, result), "dead"))
		if err != nil {
			result.Reason = api.ReasonInterrupted
		}
	}

	// If one of these answers is lost, the message comes again after ackWait.
	switch {
	case result.OK():
		_ = message.Ack()
	case result.Reason == api.ReasonInterrupted:
		_ = message.NakWithDelay(time.Second)
	case deadLettered, s.keeper.retainsAcked(context.WithoutCancel(ctx)):
		_ = message.Term()
	default:
		if err := s.keeper.keep(ctx, message, origin.Sequence.Stream, event.ID, result); err != nil {
			_ = message.NakWithDelay(time.Second)
		}
	}
}

func (s *subscription) event(message jetstream.Msg, id string, stored time.Time) delivery.Event {
	event := newEvent(s.trigger, message.Data())
	header := http.Header{}
	for name, values := range message.Headers() {
		// A publisher must not pass for the platform.
		if !headername.HasPrefix(name, headername.Simmer, headername.Fission, headername.Kubernetes) {
			name = http.CanonicalHeaderKey(name)
			header[name] = append(header[name], values...)
		}
	}
	if header.Get("Content-Type") != "" {
		event.Header.Del("Content-Type")
	}
	maps.Copy(header, event.Header)
	event.Header, event.ID, event.Subject, event.Time = header, id, message.Subject(), stored
	return event.OrOriginal()
}

// newEvent returns what all the events of a NATS trigger have in common.
func newEvent(trigger *v1alpha1.Trigger, body []byte) delivery.Event {
	spec, header := trigger.Spec.NATS, http.Header{}
	header.Set("Content-Type", cmp.Or(spec.ContentType, delivery.ContentType(body, "application/octet-stream")))
	header.Set("X-Fission-MQTrigger-Topic", cmp.Or(spec.Subject, spec.Stream))
	header.Set("X-Fission-MQTrigger-RespTopic", spec.ResponseSubject)
	header.Set("X-Fission-MQTrigger-ErrorTopic", spec.DeadLetterSubject)
	return delivery.Event{Type: "dev.simmer.nats.message", Header: header, Body: body}
}

// responseHeader keeps what describes the body, so that a function can answer with a CloudEvent.
func responseHeader(result delivery.Result) nats.Header {
	header := nats.Header{}
	for name, values := range result.Header {
		if headername.HasPrefix(name, "Content-Type", "Content-Encoding", "Ce-") {
			header[name] = values
		}
	}
	header.Set(headerStatus, strconv.Itoa(result.StatusCode))
	return header
}

func deadLetterHeader(message jetstream.Msg, result delivery.Result) nats.Header {
	header := nats.Header{}
	for name, values := range message.Headers() {
		// The server would act on its own headers a second time.
		if !headername.HasPrefix(name, "Nats-", headername.Simmer) {
			header[name] = values
		}
	}
	if result.StatusCode != 0 {
		header.Set(headerStatus, strconv.Itoa(result.StatusCode))
	}
	header.Set(api.HeaderError, string(result.Reason))
	header.Set(headerMessage, strings.Join(strings.Fields(delivery.Clip(result.Message)), " "))
	return header
}
