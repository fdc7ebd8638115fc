package natsauth_test

import (
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"simmer.dev/simmer/internal/async/natsauth"
	"simmer.dev/simmer/internal/testutil/natstest"
)

type secret = map[string][]byte

func TestServerAcceptsTheCredentials(t *testing.T) {
	for args, secret := range map[string]secret{
		"--user shop --pass sesame": {"username": []byte("shop"), "password": []byte("sesame\n")},
		"--auth sesame":             {"token": []byte("sesame\r\n")},
	} {
		options, err := natsauth.Options(secret)
		if err != nil {
			t.Fatal(err)
		}
		js := natstest.Start(t, "127.0.0.1", strings.Fields(args)...).JetStream(options...)
		if _, err := js.AccountInfo(t.Context()); err != nil {
			t.Errorf("%s: %v", args, err)
		}
	}
}

func TestAuthorityMakesTLSRequired(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	options, err := natsauth.Options(secret{"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := nats.Connect(natstest.Start(t, "127.0.0.1").URL, options...); err == nil {
		t.Error("it connected to a server that has no TLS")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	value := []byte("sesame")
	for want, secret := range map[string]secret{
		"only one of":      {"password": value},
		"no certificate":   {"ca.crt": value},
		"not a pair":       {"tls.key": value},
		"none of the keys": {"user": value},
	} {
		if _, err := natsauth.Options(secret); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("got %v, want %q and no value", err, want)
		}
	}
}
