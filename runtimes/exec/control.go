package exec

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"simmer.dev/simmer/api"
)

const redialInterval = 50 * time.Millisecond

// A command is any message from the fetcher.
type command struct {
	Type        string            `json:"type"`
	Dir         string            `json:"dir"`
	Handler     string            `json:"handler"`
	Function    string            `json:"function"`
	Namespace   string            `json:"namespace"`
	Revision    string            `json:"revision"`
	Token       string            `json:"token"`
	Concurrency int               `json:"concurrency"`
	SingleUse   bool              `json:"singleUse"`
	TimeoutMs   int64             `json:"timeoutMs"`
	Env         map[string]string `json:"env"`
	// Confidential leaves it to the fetcher, which can redact, to log a failed load.
	Confidential bool  `json:"confidential"`
	IdleMs       int64 `json:"idleMs"`
}

// A report is any message to the fetcher.
type report struct {
	Type    string     `json:"type"`
	State   string     `json:"state,omitempty"`
	Reason  api.Reason `json:"reason,omitempty"`
	Summary string     `json:"summary,omitempty"`
	Detail  *string    `json:"detail,omitempty"`
	Retired *bool      `json:"retired,omitempty"`
	Cause   string     `json:"cause,omitempty"`
}

// control stays connected to the fetcher, which may restart while the loader serves.
type control struct {
	path string

	mu           sync.Mutex // guards the rest, and orders writes
	conn         net.Conn
	announcement report
}

// run passes the fetcher's commands to obey, for ever.
func (c *control) run(state func() string, obey func(command)) {
	for ; ; time.Sleep(redialInterval) {
		conn, err := net.Dial("unix", c.path)
		if err != nil {
			continue
		}
		c.greet(conn, state)
		for commands := json.NewDecoder(conn); ; {
			var next command
			if commands.Decode(&next) != nil {
				break
			}
			obey(next)
		}
		conn.Close()
	}
}

func (c *control) greet(conn net.Conn, state func() string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = conn
	c.write(report{Type: "hello", State: state()})
	if c.announcement.Type != "" {
		c.write(c.announcement)
	}
}

func (c *control) send(r report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(r)
}

// announce sends what a hello cannot say, now and after every later hello.
func (c *control) announce(r report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r != c.announcement {
		c.announcement = r
		c.write(r)
	}
}

func (c *control) write(r report) {
	if c.conn != nil {
		_ = json.NewEncoder(c.conn).Encode(r) // The reader notices too, and redials.
	}
}
