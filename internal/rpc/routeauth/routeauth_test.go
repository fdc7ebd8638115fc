package routeauth

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/internal/rpc"
)

func TestRoutersGetNoMoreOfASecretThanTheyNeed(t *testing.T) {
	data := map[string][]byte{"tls.key": []byte("private\n"), EntryCA: []byte("\ufeffpublic\r\n"), "empty": []byte(" \n")}
	for use, want := range map[rpc.CredentialUse]map[string][]byte{
		rpc.CredentialUse_CREDENTIAL_USE_API_KEY: {"tls.key": Digest([]byte("private")), EntryCA: Digest([]byte("public"))},
		rpc.CredentialUse_CREDENTIAL_USE_HMAC:    {"tls.key": []byte("private"), EntryCA: []byte("public")},
		rpc.CredentialUse_CREDENTIAL_USE_JWT:     {EntryCA: []byte("public")},
	} {
		if diff := cmp.Diff(want, Key{Use: use}.Extract(data).GetEntries()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", use, diff)
		}
	}
}

func TestKeyIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{"key", "\ufeffkey\r\n", "\xff\xfek\x00e\x00y\x00\r\x00\n\x00"} {
		if got := Trim([]byte(saved)); string(got) != "key" {
			t.Errorf("%q gives %q", saved, got)
		}
	}
	if binary := "\xff\x00\xe9"; string(Trim([]byte(binary))) != binary {
		t.Errorf("%q was changed", binary)
	}
}

func TestBinarySigningKeyIsNotTakenForText(t *testing.T) {
	data := map[string][]byte{"little": []byte("\xff\xfe\x8a\x01\xc3"), "big": []byte("\xfe\xff\x8a\x01")}
	if diff := cmp.Diff(data, Key{Use: rpc.CredentialUse_CREDENTIAL_USE_HMAC}.Extract(data).GetEntries()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestUnusableSecretsAreRefused(t *testing.T) {
	many := map[string][]byte{}
	for _, name := range "abcdefghi" {
		many[string(name)] = []byte("key")
	}
	hmac, jwt := Key{Use: rpc.CredentialUse_CREDENTIAL_USE_HMAC}, Key{Use: rpc.CredentialUse_CREDENTIAL_USE_JWT}
	for want, got := range map[string]*rpc.Credential{
		"only empty ones": hmac.Extract(map[string][]byte{"a": nil}),
		"8 signing keys":  hmac.Extract(many),
		"131072 bytes":    hmac.Extract(map[string][]byte{"a": make([]byte, maxBytes)}),
		EntryJWKS:         jwt.Extract(many),
	} {
		if got.GetState() != rpc.CredentialState_CREDENTIAL_STATE_REFUSED || got.GetEntries() != nil || !strings.Contains(got.GetProblem(), want) {
			t.Errorf("got %v, want a refusal with %q", got, want)
		}
	}
}
