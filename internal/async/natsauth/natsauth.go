// Package natsauth turns a Secret into the options of a NATS connection.
package natsauth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// Keys are those of a Secret that Options reads.
var Keys = []string{"username", "password", "token", "creds", "ca.crt", "tls.crt", "tls.key"}

// Options reads the keys username and password, token, or creds; and ca.crt,
// tls.crt and tls.key. Its errors quote no value.
func Options(secret map[string][]byte) ([]nats.Option, error) {
	// A Secret that was made from a file usually ends in a newline.
	text := func(key string) string { return strings.TrimRight(string(secret[key]), "\r\n") }

	var options []nats.Option
	if (text("username") == "") != (text("password") == "") {
		return nil, errors.New("it has only one of the keys username and password")
	}
	if text("username") != "" {
		options = append(options, nats.UserInfo(text("username"), text("password")))
	}
	if text("token") != "" {
		options = append(options, nats.Token(text("token")))
	}
	if text("creds") != "" {
		options = append(options, nats.UserCredentialBytes(secret["creds"]))
	}

	var config tls.Config
	if text("ca.crt") != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(secret["ca.crt"]) {
			return nil, errors.New("its ca.crt holds no certificate in PEM")
		}
	}
	if text("tls.crt") != "" || text("tls.key") != "" {
		pair, err := tls.X509KeyPair(secret["tls.crt"], secret["tls.key"])
		if err != nil {
			return nil, fmt.Errorf("its tls.crt and tls.key are not a pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if config.RootCAs != nil || config.Certificates != nil {
		options = append(options, nats.Secure(&config))
	}

	if len(options) == 0 {
		return nil, errors.New("it has none of the keys username and password, token, creds, ca.crt, and tls.crt and tls.key")
	}
	return options, nil
}
