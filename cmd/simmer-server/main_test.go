package main

import "testing"

func TestLogLevelIsANameOrPorchsVerbosity(t *testing.T) {
	for text, want := range map[string]string{"debug": "debug", "warn": "warn", "0": "info", "3": "info", "4": "debug", "5": "debug"} {
		if got, err := parseLogLevel(text); err != nil || got.String() != want {
			t.Errorf("%s: got %s and %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"-1", "loud"} {
		if got, err := parseLogLevel(text); err == nil {
			t.Errorf("%s: got %s, want an error", text, got)
		}
	}
}
