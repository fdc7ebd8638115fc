package guard

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func signed(t *testing.T, format v1alpha1.HMACFormat) *fixture {
	f := open(t, Config{}, withAuth(v1alpha1.RouteAuth{HMAC: &v1alpha1.HMACAuth{Format: format, SecretName: "hook"}}))
	f.setSecret("new", "Jefe", "old", "retiring")
	return f
}

func TestGitHubSignature(t *testing.T) {
	f := signed(t, v1alpha1.HMACGitHub)
	const header = "X-Hub-Signature-256: "
	// Test case 2 of RFC 4231.
	const body, signature = "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	f.admits(request(body, header+"sha256="+signature), "new")
	f.admits(request("", header+"sha256="+sign("retiring", "")), "old")
	f.denies(request(body+" ", header+"sha256="+signature), api.ReasonUnauthorized, "does not match")
	for _, malformed := range []string{"", "sha256=", signature, "sha1=" + signature, "sha256=" + signature[:62], "sha256=" + signature + "zz"} {
		r := request(body, header+malformed)
		r.Body = nil // It is not worth reading.
		f.denies(r, api.ReasonUnauthorized, "needs the header")
	}
}

func TestSlackSignatureHoldsOnlyInItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := signed(t, v1alpha1.HMACSlack)
		at := func(offset time.Duration) *Request {
			timestamp := fmt.Sprint(time.Now().Add(offset).Unix())
			return request("a=b", "X-Slack-Request-Timestamp: "+timestamp, "X-Slack-Signature: v0="+sign("Jefe", "v0:"+timestamp+":a=b"))
		}
		f.admits(at(-replayWindow), "new")
		f.admits(at(replayWindow), "new")
		f.denies(at(-replayWindow-time.Second), api.ReasonUnauthorized, "within 5m")
		f.denies(at(replayWindow+time.Second), api.ReasonUnauthorized, "within 5m")
		f.denies(request("a=b"), api.ReasonUnauthorized, "within 5m")

		restamped := at(-time.Hour)
		restamped.Header.Set(slackTimestamp, at(0).Header.Get(slackTimestamp))
		f.denies(restamped, api.ReasonUnauthorized, "does not match")
	})
}
