//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

func TestMigratedManifestsPassAPlainApply(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	u := cliUser{h, t}
	// A Function could hold either, but kubectl's annotation could not.
	text, noise := pythonSaying("zipped")+strings.Repeat("# line\n", 45_000), aboveInline()[:250_000]
	specs := fissionEnvironment("python", 3, h.Image(harness.Python), "") + fissionEnvironment("plain", 3, h.Image(harness.Fission), "") +
		fissionFunction(h, "text", literalArchive(text), "", "environment: {name: python}") +
		fissionFunction(h, "noise", literalArchive(noise), "", "environment: {name: plain}")
	migrate := []string{"migrate", "-f", u.file("specs.yaml", specs), "--runtime=python=python"}
	printed, err := h.Try("simmer", migrate...)
	h.Must(err)
	mustHold(t, printed.Stderr, "/noise is not in its manifest", "--apply")

	h.Kubectl("apply", "--filename", u.file("manifests.yaml", printed.Stdout))
	h.AwaitReason(getFunction(h, "text"), api.ReasonReady)
	h.AwaitReason(getFunction(h, "noise"), api.ReasonAwaitingUpload)
	h.Simmer(append(migrate, "--apply")...)
	wantAnswers(t, h, map[string]string{"text": "zipped", "noise": noise})
}

func TestMigratedWebSocketRoomStaysOnOnePod(t *testing.T) {
	t.Parallel()
	server, err := os.ReadFile("testdata/fission-node.js")
	if err != nil {
		t.Fatal(err)
	}
	for name, flags := range map[string][]string{"on Simmer's loader": {"--runtime=node=node"}, "on the image's server": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			const room = `module.exports = (socket, everyone) => socket.on("message", (m) => { for (const peer of everyone) peer.send(String(m)); });`
			specs := fissionFunction(h, "room", literalArchive(room), "", "environment: {name: node}") +
				fissionObject("Environment", "node", `version: 3, poolsize: 2, runtime: {image: %q,
  container: {command: [node, --eval, %q], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}},
  podspec: {securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}}}`, h.Image(harness.Node), server)
			h.Simmer(append([]string{"migrate", "-f", cliUser{h, t}.file("specs.yaml", specs), "--apply"}, flags...)...)
			wantBroadcast(t, h, h.Path("room"), 3)
		})
	}
}
