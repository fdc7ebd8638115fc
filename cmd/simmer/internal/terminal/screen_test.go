package terminal

import (
	"os"
	"strings"
	"testing"
)

func TestScreenFitsEachPageAndErasesTheLast(t *testing.T) {
	var out strings.Builder
	screen := &Screen{out: &out, size: func() (int, int, error) { return 21, 4, nil }}
	for _, step := range []struct{ page, want string }{
		{"a\n\x1b[2Jb\n", "\n\n\n<home>a<erase>\n␛[2Jb<erase>\n<rest>"},
		{strings.Repeat("é", 30) + "\n", "<home>" + strings.Repeat("é", 20) + "<erase>\n<rest>"},
		{"1\n2\n3\n", "<home>1<erase>\n2<erase>\n3<erase>\n<rest>"},
		{"1\n2\n3\n4\n", "<home>1<erase>\n2<erase>\n… and 2 more lines<erase>\n<rest>"},
	} {
		out.Reset()
		err := screen.Show(step.page)
		if got := strings.NewReplacer(home, "<home>", eraseLine, "<erase>", eraseBelow, "<rest>").Replace(out.String()); err != nil || got != step.want {
			t.Errorf("Show(%q) wrote %q, %v; want %q", step.page, got, err, step.want)
		}
	}
}

func TestFileIsNoScreen(t *testing.T) {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if NewScreen(file) != nil {
		t.Error("a file would be redrawn")
	}
}
