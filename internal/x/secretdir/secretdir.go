// Package secretdir reads a Secret that the kubelet has mounted.
package secretdir

import (
	"os"
	"path/filepath"
)

// Read returns the keys and values of the Secret mounted at dir.
func Read(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue // The kubelet's own folders.
		}
		values[entry.Name()], err = os.ReadFile(path)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}
