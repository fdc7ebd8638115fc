package process

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// streams connects a program's standard input, output and error.
type streams struct {
	child [3]*os.File
	// childEnds are those of child that were opened for it.
	childEnds []*os.File
	input     *os.File
	outputs   []output
}

func openStreams(cmd Command) (*streams, error) {
	s := &streams{}
	if err := errors.Join(s.openInput(cmd.Stdin), s.openOutput(1, cmd.Stdout), s.openOutput(2, cmd.Stderr)); err != nil {
		s.closeChildEnds()
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) openInput(from io.Reader) error {
	if file, ok := from.(*os.File); ok {
		s.child[0] = file
		return nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	s.child[0], s.childEnds = r, append(s.childEnds, r)
	if from == nil {
		return w.Close()
	}
	s.input = w
	return nil
}

func (s *streams) openOutput(fd int, to io.Writer) error {
	if file, ok := to.(*os.File); ok {
		s.child[fd] = file
		return nil
	}
	if to == nil {
		to = io.Discard
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	s.child[fd], s.childEnds = w, append(s.childEnds, w)
	s.outputs = append(s.outputs, output{pipe: r, to: to})
	return nil
}

func (s *streams) closeChildEnds() {
	for _, end := range s.childEnds {
		end.Close()
	}
}

// close may be called again.
func (s *streams) close() {
	if s.input != nil {
		s.input.Close()
	}
	for _, out := range s.outputs {
		out.pipe.Close()
	}
}

// An output is a pipe from the program. A daemon that it started may hold the
// other end for ever, so closing is not the only way for one to end.
type output struct {
	pipe *os.File
	to   io.Writer
}

// stopWaiting makes the output end as soon as the pipe is empty.
func (o output) stopWaiting() {
	_ = o.pipe.SetReadDeadline(time.Now()) // Pipes have deadlines.
}

func (o output) Read(p []byte) (int, error) {
	n, err := o.pipe.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The descriptor does not block, so this fails when there is nothing to read.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
