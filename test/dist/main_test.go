package main

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The end-to-end tests build and install a release for Linux. These cover what they do not reach.

func TestWindowsPackageIsAZipOfTheProgramAndItsLicence(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"simmer.exe", "LICENSE"} {
		if err := os.WriteFile(name, []byte("this is "+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := writePackage("out.zip", packZip, "simmer.exe", "LICENSE"); err != nil {
		t.Fatal(err)
	}
	files, err := zip.OpenReader("out.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for _, name := range []string{"simmer.exe", "LICENSE"} {
		if got, err := fs.ReadFile(files, name); err != nil || string(got) != "this is "+name {
			t.Errorf("%s holds %q (%v)", name, got, err)
		}
	}
}

func TestBadVersionIsRefusedBeforeTheLastReleaseIsDeleted(t *testing.T) {
	last := filepath.Join(t.TempDir(), checksumsFile)
	if err := os.WriteFile(last, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, version := range []string{"", "latest", "v1.2.3", "1.2", "1.2.3+build", "1.2.3 -X a=b"} {
		if err := (release{version: version, dir: filepath.Dir(last)}).build(); err == nil || !strings.Contains(err.Error(), "not a version such as") {
			t.Errorf("%q: got %v, want an error with an example", version, err)
		}
	}
	if _, err := os.Stat(last); err != nil {
		t.Error(err)
	}
}

func TestPlatformNeedsBothParts(t *testing.T) {
	if _, err := parsePlatforms("linux/amd64,darwin"); err == nil || !strings.Contains(err.Error(), `"darwin"`) {
		t.Errorf("got %v, want an error that names the word", err)
	}
}
