//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"simmer.dev/simmer/test/internal/harness"
)

const mirror = `
import time

def main(context):
    if context.path == "/page":
        return '<a href="/next">next</a>', 302, {"Location": "/next", "Content-Type": "text/html"}
    if context.path == "/stream":
        return (time.sleep(0.01) or "x" * 65536 for _ in range(32))
    return " ".join([context.method, context.path, str(context.params), context.headers.get("Authorization", "-"), str(len(context.body))])
`

func TestInvokeNeedsOnlyAKubeconfigAndObeysRBAC(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("python", harness.Python, 1)
	h.Function("mirror", "python", harness.Files{"main.py": mirror})
	for _, role := range []string{"view", "edit", "simmer-invoker"} {
		h.Kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", h.Namespace+"-"+role)
	}
	h.Kubectl("create", "role", "bare", "--verb", "create", "--resource", "invocations.simmer.dev")
	h.Kubectl("create", "rolebinding", "bare", "--role", "bare", "--user", h.Namespace+"-bare")

	invoke := func(user string, args ...string) (harness.Output, error) {
		return h.Try("env", append([]string{"SIMMER_ROUTER=", "simmer", "--namespace", h.Namespace, "--as", h.Namespace + "-" + user,
			"function", "invoke", "mirror"}, args...)...)
	}
	answers := func(want, user string, args ...string) {
		t.Helper()
		if got, err := invoke(user, args...); err != nil || !strings.Contains(got.Stdout, want) {
			t.Errorf("as %s with %.60q: got %.200q, %v; want %.200q", user, args, got.Stdout, err, want)
		}
	}
	refuses := func(want, user string, args ...string) {
		t.Helper()
		if got, err := invoke(user, args...); err == nil || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("as %s with %q: got %q, %v; want a refusal with %q", user, args, got.Stdout, err, want)
		}
	}
	// The dev cluster has this group in proxyAccess.
	const onCall = "--as-group=on-call"
	h.Eventually("the last binding counts", func() error {
		_, err := invoke("bare", onCall)
		return err
	})

	answers("GET / {} - 0", "edit")
	answers("PUT /a {} Bearer 1 100000", "simmer-invoker", onCall, "-X", "PUT", "--path", "/a", "-H", "Authorization: Bearer 1", "-d", strings.Repeat("x", 100000))
	answers(strings.Repeat("x", 2<<20), "edit", "--path", "/stream")
	// The API server's proxy would rewrite both.
	answers("Location: /next\n", "edit", "--path", "/page", "-i")
	answers(`<a href="/next">next</a>`, "edit", "--path", "/page")

	refuses("proxyAccess.groups", "simmer-invoker")
	invoker := "--as=" + h.Namespace + "-simmer-invoker"
	runCheck(t, h, invoker).names("access", "warning", "", "you cannot invoke functions")
	runCheck(t, h, invoker, onCall).has("passed", "access")
	runCheck(t, h, "--as="+h.Namespace+"-edit").has("passed", "access")
	refuses("simmer-invoker", "view", onCall)
	refuses("simmer-invoker", "stranger")
	refuses("simmer-invoker", "edit", "--namespace", "default")

	h.Kubectl("create", "secret", "generic", "keys", "--from-literal", "tester=a-key-that-is-long-enough")
	h.Simmer("route", "create", "mirror", "--function", "mirror", "--path", h.Path("{id}"), "--api-key-secret", "keys")
	refuses("Unauthorized", "edit", "--path", h.Path("7"))
	answers("{'id': '7'}", "edit", "--path", h.Path("7"), "-H", "X-Api-Key: a-key-that-is-long-enough")
	answers("GET / {} - 0", "edit", "--direct")
}
