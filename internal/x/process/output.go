package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrOutputTooLarge says that a program wrote more than Output allowed.
var ErrOutputTooLarge = errors.New("the output is too large")

// Output is Run that returns the standard output, and also writes it to
// cmd.Stdout if that is set. It stops a program that writes more than limit bytes.
func Output(ctx context.Context, cmd Command, limit int) ([]byte, error) {
	out := &capped{limit: limit}
	if cmd.Stdout == nil {
		cmd.Stdout = out
	} else {
		cmd.Stdout = io.MultiWriter(out, cmd.Stdout)
	}
	err := Run(ctx, cmd)
	return out.kept.Bytes(), err
}

type capped struct {
	kept  bytes.Buffer
	limit int
}

func (c *capped) Write(p []byte) (int, error) {
	if c.kept.Len()+len(p) > c.limit {
		return 0, fmt.Errorf("%w: the limit is %d bytes", ErrOutputTooLarge, c.limit)
	}
	return c.kept.Write(p)
}

// A Tail keeps the last Size bytes written to it, where a program says why it
// failed. Read it after Run has returned.
type Tail struct {
	Size int
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p[max(0, len(p)-t.Size):]...)
	t.kept = t.kept[max(0, len(t.kept)-t.Size):]
	return len(p), nil
}

// Bytes returns what was kept.
func (t *Tail) Bytes() []byte { return t.kept }

// String returns what was kept, as valid UTF-8.
func (t *Tail) String() string { return strings.ToValidUTF8(string(t.kept), "") }
