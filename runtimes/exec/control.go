package exec

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes/control"
)

const redialInterval = 50 * time.Millisecond

// A command is any message from the fetcher.
type command struct {
	control.Load
	IdleMs int64 `json:"idleMs"`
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

// A controlClient stays connected to the fetcher, which may restart while the loader serves.
type controlClient struct {
	path string

	mu           sync.Mutex // guards the rest, and orders writes
	conn         net.Conn
	announcement report
}

// run passes the fetcher's commands to handle, for ever.
func (c *controlClient) run(state func() string, handle func(command)) {
	for ; ; time.Sleep(redialInterval) {
		conn, err := net.Dial("unix", c.path)
		if err != nil {
			continue
		}
		c.sendHello(conn, state)
		for commands := json.NewDecoder(conn); ; {
			var next command
			if commands.Decode(&next) != nil {
				break
			}
			handle(next)
		}
		conn.Close()
	}
}

func (c *controlClient) sendHello(conn net.Conn, state func() string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = conn
	c.write(report{Type: "hello", State: state()})
	if c.announcement.Type != "" {
		c.write(c.announcement)
	}
}

func (c *controlClient) send(r report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(r)
}

// announce sends what a hello cannot say, now and after every later hello.
func (c *controlClient) announce(r report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r != c.announcement {
		c.announcement = r
		c.write(r)
	}
}

func (c *controlClient) write(r report) {
	if c.conn != nil {
		_ = json.NewEncoder(c.conn).Encode(r) // The reader notices too, and redials.
	}
}
