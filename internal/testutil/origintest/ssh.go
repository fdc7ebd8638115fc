package origintest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os/exec"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// An SSHRemote is what a client needs to reach a Repository over ssh.
type SSHRemote struct {
	URL, PrivateKey, KnownHosts string
	// OtherHost is a known_hosts that lists another key for the same address.
	OtherHost string
}

// ServeSSH serves the repository on an IP address, to one key, until the test ends.
func (r *Repository) ServeSSH(ip string) SSHRemote {
	r.t.Helper()
	host, _ := r.newKey()
	user, userKey := r.newKey()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(host)
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.serveUploadPack(conn, config)
		}
	}()
	address := listener.Addr().String()
	return SSHRemote{
		URL:        "ssh://git@" + address + RepositoryPath,
		PrivateKey: userKey,
		KnownHosts: knownhosts.Line([]string{address}, host.PublicKey()),
		OtherHost:  knownhosts.Line([]string{address}, user.PublicKey()),
	}
}

func (r *Repository) newKey() (ssh.Signer, string) {
	_, private, err := ed25519.GenerateKey(nil)
	must(r.t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(r.t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(r.t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// serveUploadPack answers each session of a connection with Git's own server.
func (r *Repository) serveUploadPack(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil || (<-requests).Reply(true, nil) != nil {
			return
		}
		cmd := exec.Command("git", "upload-pack", r.Dir)
		stdin, _ := cmd.StdinPipe()
		cmd.Stdout = channel
		go func() { _, _ = io.Copy(stdin, channel); stdin.Close() }()
		_ = cmd.Run()
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		channel.Close()
	}
}
