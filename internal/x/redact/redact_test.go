package redact

import "testing"

func TestPasswordIsFoundWhereverASecretKeepsIt(t *testing.T) {
	for _, value := range []string{
		"hunter2\n",
		"\ufeffhunter2\r\n",
		"postgres://shop:hunter2@db/shop",
		"https://shop:hunter%32@index.example",
		"https://hunter2@git.example",
		"[global]\rindex-url = https://shop:hunter2@index.example/simple\r",
		"registry=https://index.example\r\n//index.example/:_authToken=\"hunter2\"\r\n",
		`{"auths": {"registry.example": {"username": "shop", "password": "hunter2"}}}`,
	} {
		const text, want = "shop may not use 'hunter2'", "shop may not use '[redacted]'"
		secrets := New([]byte(value))
		if whole, fragments := secrets.Hide(text), secrets.HideFragments(text); whole != want || fragments != want {
			t.Errorf("with %q: got %q and %q, want %q", value, whole, fragments, want)
		}
	}
}

func TestOnlyHideFragmentsMasksAPieceOfALine(t *testing.T) {
	secrets := New([]byte("https://shop:open-sesame@index.example"), []byte("sesame-seed"), []byte("yes"), nil)
	for _, test := range []struct{ text, whole, fragments string }{
		{"yes, https://a.test", "yes, https://a.test", "yes, [redacted]a.test"},
		{"cut to open-ses...", "cut to open-ses...", "cut to [redacted]..."},
		{"open-sesame-seed overlap", "[redacted] overlap", "[redacted] overlap"},
		{"open-sesame, open-sesame", "[redacted], [redacted]", "[redacted], [redacted]"},
	} {
		if got := secrets.Hide(test.text); got != test.whole {
			t.Errorf("Hide(%q) = %q, want %q", test.text, got, test.whole)
		}
		if got := secrets.HideFragments(test.text); got != test.fragments {
			t.Errorf("HideFragments(%q) = %q, want %q", test.text, got, test.fragments)
		}
	}
}
