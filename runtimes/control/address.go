package control

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	maxAddressBytes = 4 << 10
	// handshakeTimeout is how long a silent peer may keep the real one waiting.
	handshakeTimeout = 5 * time.Second
)

// An Address tells a supervisor where its fetcher listens, and how each knows the other. It is kept in
// a file that only the two can read, since any container of a pod can dial or take an abstract socket.
//
// The keys cross the socket as they are, so an Address must serve one listener only. Whoever takes the
// socket once that has closed hears SupervisorKey, which the next listener does not accept.
type Address struct {
	Socket        string `json:"socket"`
	SupervisorKey string `json:"supervisorKey"`
	FetcherKey    string `json:"fetcherKey"`
}

// NewAddress gives a Unix socket new keys.
func NewAddress(socket string) Address {
	return Address{Socket: socket, SupervisorKey: rand.Text(), FetcherKey: rand.Text()}
}

// Encode returns the content of the Address's file.
func (a Address) Encode() []byte {
	text, _ := json.Marshal(a) // It holds only strings.
	return text
}

// ReadAddress reads an Address's file, in whose place a function may have left anything.
func ReadAddress(path string) (a Address, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a FIFO would wait.
	if err != nil {
		return a, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return a, errors.Join(fmt.Errorf("%s is not a regular file", path), err)
	}
	if json.NewDecoder(io.LimitReader(file, maxAddressBytes)).Decode(&a) != nil || a.Socket == "" || a.SupervisorKey == "" || a.FetcherKey == "" {
		return Address{}, fmt.Errorf("%s holds no fetcher's address", path)
	}
	return a, nil
}

// Dial connects a supervisor to the fetcher that the file names, and to nobody else.
func Dial(path string) (net.Conn, error) {
	a, err := ReadAddress(path)
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("unix", a.Socket)
	if err != nil {
		return nil, err
	}
	if _, err = io.WriteString(conn, a.SupervisorKey); err == nil {
		err = expectKey(conn, a.FetcherKey)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Admit is the fetcher's half of Dial. A caller that it refuses has been told nothing.
func (a Address) Admit(conn net.Conn) error {
	if err := expectKey(conn, a.SupervisorKey); err != nil {
		return err
	}
	_, err := io.WriteString(conn, a.FetcherKey)
	return err
}

// expectKey reads no more than the key. It returns io.EOF if the peer hangs up without a word.
func expectKey(conn net.Conn, key string) error {
	if err := conn.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	got := make([]byte, len(key))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(got, []byte(key)) != 1 {
		return errors.New("the peer does not have the pod's key")
	}
	return conn.SetReadDeadline(time.Time{})
}
