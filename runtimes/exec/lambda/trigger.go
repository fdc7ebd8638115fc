package lambda

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"simmer.dev/simmer/api"
)

// isPlainDelivery is false for a trigger that sets a method or a path, which means an HTTP request.
func isPlainDelivery(r *http.Request) bool {
	return r.Header[api.HeaderTrigger] != nil && r.Method == http.MethodPost && r.RequestURI == "/"
}

// triggerEvent returns what the nearest AWS service would send: SQS for a message, or else EventBridge.
func triggerEvent(header http.Header, body []byte) any {
	headers := joined(header)
	if _, isMessage := headers["x-fission-mqtrigger-topic"]; isMessage {
		return object{"Records": []object{record(headers, body)}}
	}
	event := object{
		"version":     "0",
		"id":          headers["ce-id"],
		"detail-type": "Scheduled Event",
		"source":      "aws.events",
		"account":     account,
		"time":        cmp.Or(headers["ce-time"], time.Now().UTC().Format(time.RFC3339)),
		"region":      "",
		"resources":   []string{headers["ce-source"]},
		"detail":      object{},
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	switch _, watched := headers["x-kubernetes-event-type"]; {
	case watched:
		event["source"], event["detail-type"], event["detail"] = "simmer.dev", headers["ce-type"], json.RawMessage(body)
	// As a rule's constant input does, a body replaces the event.
	case json.Valid(body):
		return json.RawMessage(body)
	case len(body) > 0:
		return string(body)
	}
	return event
}

func record(headers map[string]string, body []byte) object {
	content, encoded := encode(body, "")
	return object{
		"messageId":       headers["ce-id"],
		"receiptHandle":   "",
		"body":            content,
		"isBase64Encoded": encoded,
		"attributes":      object{"ApproximateReceiveCount": headers["x-simmer-attempt"]},
		"messageAttributes": mapValues(headers, func(value string) object {
			return object{"dataType": "String", "stringValue": value}
		}),
		"eventSource":    "aws:sqs",
		"eventSourceARN": headers["ce-source"],
		"awsRegion":      "",
	}
}
