// Package control is the commanding end of a loader's control connection, for
// the fetcher and simmer run. docs/internals/loader-protocol.md describes the messages.
package control

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
)

// maxLineBytes limits a message from the loader, whose process also runs the function.
const maxLineBytes = 256 << 10

// A Report is any message from the loader.
type Report struct {
	Type    string `json:"type"`
	State   string `json:"state"`
	Reason  string `json:"reason"`
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	Retired bool   `json:"retired"`
	Cause   string `json:"cause"`
}

// Load is the command of the type "load".
type Load struct {
	Type        string            `json:"type"`
	Dir         string            `json:"dir"`
	Handler     string            `json:"handler"`
	Function    string            `json:"function"`
	Namespace   string            `json:"namespace"`
	Revision    string            `json:"revision"`
	Token       string            `json:"token"`
	Concurrency int32             `json:"concurrency"`
	SingleUse   bool              `json:"singleUse"`
	TimeoutMs   int64             `json:"timeoutMs"`
	Env         map[string]string `json:"env"`
	// Confidential keeps a load error out of the loader's log. The fetcher logs it, redacted.
	Confidential bool `json:"confidential,omitempty"`
}

// Retire is the command of the type "retire".
type Retire struct {
	Type   string `json:"type"`
	IdleMs int64  `json:"idleMs"`
}

// A Conn is one connection from a loader.
type Conn struct {
	conn  net.Conn
	lines *bufio.Scanner
}

// NewConn speaks the protocol on conn, which the caller still closes.
func NewConn(conn net.Conn) *Conn {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLineBytes)
	return &Conn{conn: conn, lines: lines}
}

// Receive returns io.EOF when the connection ends, however it does.
func (c *Conn) Receive() (Report, error) {
	var r Report
	if c.lines.Scan() {
		err := json.Unmarshal(c.lines.Bytes(), &r)
		return r, err
	}
	if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
		return r, fmt.Errorf("a message is longer than %d KiB", maxLineBytes>>10)
	}
	return r, io.EOF
}

// Send writes one line in one write. If that fails the loader is gone, which
// the reader finds out after the last thing that the loader said.
func (c *Conn) Send(command any) {
	_ = json.NewEncoder(c.conn).Encode(command)
}
