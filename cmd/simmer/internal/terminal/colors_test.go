package terminal

import (
	"strings"
	"testing"
)

func TestOnlyThePalettesOwnColorsReachTheTerminal(t *testing.T) {
	var got strings.Builder
	piped, onTerminal := Colors(&got), Palette{out: &got, enabled: true}
	for palette, want := range map[Palette]string{
		piped:      "pod␛[2J ␛[31mline\ufffd\n",
		onTerminal: "\x1b[36mpod␛[2J\x1b[0m ␛[31mline\ufffd\n",
	} {
		got.Reset()
		if err := palette.Print(Cyan.Text("pod\x1b[2J"), Plain.Text(" \x1b[31mline\x9b\r\n")); err != nil || got.String() != want {
			t.Errorf("got %q, %v; want %q", &got, err, want)
		}
	}
}
