package routepath

import "testing"

func TestTemplateLeavesOutExpressions(t *testing.T) {
	const path, want = "/a:b/{id:[0-9]{2}}/{name}.{type:.+}", "/a:b/{id}/{name}.{type}"
	if got := Template(path); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
