package natstest_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/testutil/natstest"
)

func TestStreamsOutliveARestart(t *testing.T) {
	server := natstest.Start(t, "127.0.0.1", "--auth", "secret")
	url := server.URL
	config := jetstream.StreamConfig{Name: "orders"}
	if _, err := server.JetStream(nats.Token("secret")).CreateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	server.Restart()
	if server.URL != url {
		t.Errorf("the server moved from %s to %s", url, server.URL)
	}
	if _, err := server.JetStream(nats.Token("secret")).Stream(t.Context(), config.Name); err != nil {
		t.Error(err)
	}
}
