package main

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/testutil/natstest"
)

func TestDeadLettersExplainsMistakes(t *testing.T) {
	t.Setenv("SIMMER_BROKER_CREDENTIALS", "")
	server := natstest.Start(t, "127.0.0.1")
	t.Setenv("SIMMER_BROKER_URL", server.URL)
	if _, err := server.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: reserved.DeadStream}); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"list shop --broker-url=": "no broker is configured",
		"list *":                  "not the name of a namespace",
		"delete shop":             "either IDs or --all",
		"retry shop A --all":      "either IDs or --all",
		"retry shop A B":          "no dead letter A or B",
	} {
		command := deadLettersCommand()
		command.SetArgs(strings.Fields(line))
		command.SilenceUsage, command.SilenceErrors = true, true
		if err := command.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestBinaryBodyIsPrintedWhole(t *testing.T) {
	var got strings.Builder
	err := printDeadLetter(&got, &async.DeadLetter{Call: &async.Call{Body: []byte{0xff}}})
	if err != nil || !strings.HasSuffix(got.String(), `"headers":null,"bodyBase64":"/w=="}`+"\n") {
		t.Errorf("got %s, %v", &got, err)
	}
}
