package guard

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
)

const (
	// maxSignedBytes is as much as GitHub ever sends.
	maxSignedBytes = 25 << 20 // +limit=signed-body-bytes
	replayWindow   = 5 * time.Minute

	slackTimestamp = "X-Slack-Request-Timestamp"
	hmacChallenge  = "HMAC"
)

// hmacAuthenticator admits requests whose bodies are signed with one of a Secret's values.
type hmacAuthenticator struct {
	secretRef
	format v1alpha1.HMACFormat
}

func (a hmacAuthenticator) authenticate(ctx context.Context, request *Request) (Caller, *Denial) {
	secret := a.await(ctx)
	if secret.problem != nil {
		return Caller{}, unavailable
	}
	// All that can be checked without the body comes first.
	header, version, preamble := "X-Hub-Signature-256", "sha256=", ""
	if a.format == v1alpha1.HMACSlack {
		timestamp := request.Header.Get(slackTimestamp)
		if !isRecent(timestamp) {
			return Caller{}, unauthorized(hmacChallenge, fmt.Sprintf("the header %s must be within %s of now", slackTimestamp, replayWindow))
		}
		header, version, preamble = "X-Slack-Signature", "v0=", "v0:"+timestamp+":"
	}
	digits, found := strings.CutPrefix(request.Header.Get(header), version)
	signature, err := hex.DecodeString(digits)
	if !found || err != nil || len(signature) != sha256.Size {
		return Caller{}, unauthorized(hmacChallenge, fmt.Sprintf("the route needs the header %s, with %s and 64 hexadecimal digits", header, version))
	}

	body, denial := request.Body(maxSignedBytes)
	if denial != nil {
		return Caller{}, denial
	}
	for _, entry := range secret.entries {
		mac := hmac.New(sha256.New, entry.value)
		mac.Write([]byte(preamble))
		mac.Write(body)
		if hmac.Equal(mac.Sum(nil), signature) {
			return Caller{Auth: authHMAC, Name: entry.name}, nil
		}
	}
	return Caller{}, unauthorized(hmacChallenge, "the signature does not match the body")
}

func isRecent(timestamp string) bool {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	now := time.Now()
	return err == nil && seconds >= now.Add(-replayWindow).Unix() && seconds <= now.Add(replayWindow).Unix()
}
