package fetch

import (
	"strings"
	"testing"
)

func TestSubmoduleAddress(t *testing.T) {
	for _, test := range []struct{ parent, given, want string }{
		{"https://git.example/team/shop.git", "../lib.git", "https://git.example/team/lib.git"},
		{"https://git.example:8443/team/shop.git", "git@git.example:other/lib.git", "https://git.example:8443/other/lib.git"},
		{"ssh://deploy@git.example:2222/team/shop.git", "https://git.example/other/lib.git", "ssh://deploy@git.example:2222/other/lib.git"},
		{"git@git.example:team/shop.git", "../lib.git", "git@git.example:team/lib.git"},
		{"git@git.example:team/shop.git", "https://git.example/other/lib.git", "git@git.example:other/lib.git"},
		{"git@git.example:/srv/shop.git", "../lib.git", "git@git.example:/srv/lib.git"},
		{"https://git.example/team/shop.git", "https://me:word@elsewhere.example:8443/lib.git", "https://elsewhere.example:8443/lib.git"},
		{"https://git.example/team/shop.git", "git@elsewhere.example:team/lib.git", "https://elsewhere.example/team/lib.git"},
		{"git@git.example:team/shop.git", "ssh://git@elsewhere.example:2222/lib.git", "https://elsewhere.example/lib.git"},
		{"http://git.example/team/shop.git", "http://elsewhere.example/lib.git", "https://elsewhere.example/lib.git"},
		{"https://git.example/team/shop.git", "/var/lib.git", ""},
	} {
		if got, elsewhere := submoduleAddress(test.parent, test.given); got != test.want || elsewhere != strings.Contains(test.want, "elsewhere") {
			t.Errorf("%s in %s is at %q, %t; want %q", test.given, test.parent, got, elsewhere, test.want)
		}
	}
}
