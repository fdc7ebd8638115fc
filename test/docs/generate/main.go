// Command generate writes the manual's generated pages, except that of the CLI. make generate runs it.
//
//	generate REPOSITORY OUTPUT
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: generate REPOSITORY OUTPUT")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(root, output string) error {
	pages, err := generate(root)
	if err != nil {
		return err
	}
	for name, text := range pages {
		file := filepath.Join(output, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the text of each page, by its path below docs/reference.
func generate(root string) (map[string]string, error) {
	repo := os.DirFS(root)
	kinds, err := readKinds(repo)
	if err != nil {
		return nil, err
	}
	values, err := readValues(repo)
	if err != nil {
		return nil, err
	}
	code, err := readCode(repo)
	if err != nil {
		return nil, err
	}
	manifests, err := renderChart(root)
	if err != nil {
		return nil, err
	}

	pages := map[string]string{"api/README.md": indexPage(kinds)}
	for _, kind := range kinds {
		pages["api/"+kind.page()] = kindPage(kind)
	}
	var errs []error
	for name, page := range map[string]func() (string, error){
		"chart-values.md": func() (string, error) { return valuesPage(valuesTemplate, values) },
		"limits.md":       func() (string, error) { return limitsPage(limitsTemplate, code, values, kinds) },
		"permissions.md":  func() (string, error) { return permissionsPage(permissionsTemplate, manifests) },
		"reasons.md":      func() (string, error) { return reasonsPage(reasonsTemplate, code) },
	} {
		text, err := page()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
		pages[name] = text
	}
	return pages, errors.Join(errs...)
}
