// Package async keeps calls in NATS JetStream until they have run. Routers store
// them, and the triggers component works them off.
//
// Each namespace has a stream of calls and one of dead letters, with a subject for each
// function. JetStream limits the messages of a subject and of a stream, and each subject
// has its own consumer. So no function can fill a stream or hold up another, and no
// namespace can fill the broker.
//
// Workers make a namespace's streams when a router asks. If none does, the call goes to
// a stream that all namespaces share, with a subject for each, and dead letters have
// such a stream too. The first release kept everything in those two. They keep their layout,
// so what they hold is read where it is, and its routers and workers can run beside these.
package async

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/textproto"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/internal/async/reserved"
)

const (
	// A queue's name follows each of these.
	callSubject = reserved.SubjectPrefix + "calls."
	deadSubject = reserved.SubjectPrefix + "dead."
	// wakeSubject is in no stream. It tells workers of a call sooner than they would poll.
	wakeSubject = reserved.SubjectPrefix + "wake"
	// prepareSubject is in no stream. It asks a worker to make a namespace's streams.
	prepareSubject = reserved.SubjectPrefix + "prepare"
)

// The headers of a stored call's message.
const (
	fieldID       = "Simmer-Id"
	fieldFunction = "Simmer-Function"
	fieldAccepted = "Simmer-Accepted"
)

// A Call is a request that is to reach a function later.
type Call struct {
	// ID and Accepted are set when it is stored.
	ID       string
	Accepted time.Time

	Function types.NamespacedName
	// Target is the escaped path and query.
	Method, Target, Host string
	Header               http.Header
	Body                 []byte
}

func (c *Call) queue() queue { return queue{c.Function.Namespace, c.Function.Name} }

// credential matches the headers in which callers prove who they are. A signature
// is one, since whoever has it and the body can send them again.
var credential = regexp.MustCompile(`(?i)(authorization|cookie|api[-_]?key|token|secret|password|signature([-_]\w+)?)$`)

func isCredential(name string) bool {
	// The router has set these, and one may be named after a route's parameter.
	own := strings.HasPrefix(name, "X-Fission-") || strings.HasPrefix(name, "X-Simmer-")
	return !own && credential.MatchString(name)
}

// message writes the call as HTTP does, less its credentials. JSON would alter
// the bytes that are not UTF-8.
func (c *Call) message(subject string) *nats.Msg {
	var data bytes.Buffer
	fmt.Fprintf(&data, "%s %s HTTP/1.1\r\nHost: %s\r\n", c.Method, c.Target, c.Host)
	left := map[string]bool{"Host": true}
	for name := range c.Header {
		left[name] = left[name] || isCredential(name)
	}
	_ = c.Header.WriteSubset(&data, left) // A buffer takes every write.
	data.WriteString("\r\n")
	data.Write(c.Body)
	return &nats.Msg{Subject: subject, Data: data.Bytes(), Header: nats.Header{
		fieldID:       {c.ID},
		fieldFunction: {c.Function.Name},
		fieldAccepted: {c.Accepted.UTC().Format(time.RFC3339Nano)},
	}}
}

// parseCall is the reverse of message.
func parseCall(namespace string, fields nats.Header, data []byte) (*Call, error) {
	c := &Call{ID: fields.Get(fieldID), Function: types.NamespacedName{Namespace: namespace, Name: fields.Get(fieldFunction)}}
	var err error
	c.Accepted, err = time.Parse(time.RFC3339Nano, fields.Get(fieldAccepted))
	if err != nil {
		return nil, fmt.Errorf("read the header %s: %w", fieldAccepted, err)
	}
	unread := bytes.NewReader(data)
	reader := textproto.NewReader(bufio.NewReader(unread))
	line, err := reader.ReadLine()
	if err != nil {
		return nil, fmt.Errorf("read the request's first line: %w", err)
	}
	c.Method, c.Target, _ = strings.Cut(strings.TrimSuffix(line, " HTTP/1.1"), " ")
	header, err := reader.ReadMIMEHeader()
	if err != nil {
		return nil, fmt.Errorf("read the request's headers: %w", err)
	}
	c.Host, c.Header = header.Get("Host"), http.Header(header)
	c.Header.Del("Host")
	c.Body = data[len(data)-unread.Len()-reader.R.Buffered():]
	return c, nil
}
