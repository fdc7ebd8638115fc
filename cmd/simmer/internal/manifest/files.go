package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReadFile is Read for the named file.
func ReadFile(name string, versionless ...string) ([]Object, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file, name, versionless...)
}

// ReadPath reads a file or, as kubectl does, the YAML and JSON files directly in a folder.
func ReadPath(location string) ([]Object, error) {
	if info, err := os.Stat(location); err != nil || !info.IsDir() {
		return ReadFile(location)
	}
	entries, err := os.ReadDir(location)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || name[0] == '.' || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			continue
		}
		found, err := ReadFile(filepath.Join(location, name))
		if err != nil && !errors.Is(err, ErrEmpty) {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("the folder %s %w", location, ErrEmpty)
	}
	return objects, nil
}
