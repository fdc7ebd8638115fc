package gate

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	ticketPrefix = "simmer-ticket."
	// ticketLifetime covers the longest request, and replicas whose clocks differ.
	ticketLifetime = 5 * time.Minute
)

// ticketPatch puts a ticket in metadata.selfLink, the one field that reaches every later
// webhook and that API servers then clear, so that the stored object is left as it was.
func ticketPatch(key string, request admission.Request, now time.Time) jsonpatch.Operation {
	return jsonpatch.NewOperation("add", "/metadata/selfLink", ticket(key, request, now.Add(ticketLifetime).Unix()))
}

// hasTicket reports whether a request's object has a current ticket for that request.
func hasTicket(key string, request admission.Request, now time.Time) bool {
	var object struct {
		Metadata struct {
			SelfLink string `json:"selfLink"`
		} `json:"metadata"`
	}
	if key == "" || json.Unmarshal(request.Object.Raw, &object) != nil {
		return false
	}
	shown := object.Metadata.SelfLink
	seconds, _, _ := strings.Cut(strings.TrimPrefix(shown, ticketPrefix), ".")
	expiry, err := strconv.ParseInt(seconds, 10, 64)
	return err == nil && now.Unix() < expiry && hmac.Equal([]byte(shown), []byte(ticket(key, request, expiry)))
}

// ticket signs all that the API server has authorized. A dry run returns the ticket to
// its author, who can ask with it only what another dry run would answer.
func ticket(key string, request admission.Request, expiry int64) string {
	name := request.Name
	if request.Operation == admissionv1.Create {
		name = "" // It may be generated between two webhooks.
	}
	mac := hmac.New(sha256.New, []byte(key))
	// Neither can fail: these types always encode, and a hash takes any write.
	signed, _ := json.Marshal([]any{
		expiry, request.UserInfo, request.Operation, request.Resource, request.Namespace, name, ptr.Deref(request.DryRun, false),
	})
	_, _ = mac.Write(signed)
	return fmt.Sprintf("%s%d.%x", ticketPrefix, expiry, mac.Sum(nil))
}
