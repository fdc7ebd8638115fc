// Package checkout finds the repository's files, whichever package's tests are running.
package checkout

import (
	"os"
	"path/filepath"
)

// root is found before any test can change the working directory.
var root = func() string {
	dir, _ := os.Getwd() // Without it, a path is not found later.
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Path resolves a path from the repository's root.
func Path(name string) string { return filepath.Join(root, name) }
