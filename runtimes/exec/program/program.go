// Package program finds the executable in a function's source, makes it fit to
// run, and says plainly why it cannot be.
package program

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
)

// The files by which a source says how it is run, in any pool.
const (
	Procfile  = "Procfile"
	Bootstrap = "bootstrap"
)

const (
	// headBytes is as much as Linux reads of a #! line.
	headBytes = 256
	maxListed = 20
	bom       = "\ufeff"
	elfMagic  = "\x7fELF"
	phpCGI    = "php-cgi"
	phpIndex  = "index.php"
)

// usualNames are entry points, with or without an extension, the likeliest first.
var usualNames = []string{"main", "handler", "index", "run"}

// projectTools are programs that lie at the top of a project and are never its entry point. Fission's
// binary environment leaves its build script there.
var projectTools = []string{"build.sh", "artisan", "gradlew", "manage.py", "mvnw"}

// A Program is ready to run.
type Program struct {
	// Name is for messages: a path in the function's folder, or a command.
	Name string
	// Args is the command that runs it. If Expand is true, ExpandArgs comes first.
	Args   []string
	Expand bool
	// Env is added to its variables.
	Env []string
	// Interface is how it is called, and Why the evidence for that.
	Interface, Why string
	// CGI is true if it runs once for each call, and its output begins with headers.
	CGI bool
	// Unmounted is true of a server that was written as a function, and so means the host's root by "/".
	Unmounted bool
}

// A LoadError says why a function cannot be loaded. Anonymous callers see the
// summary, so only the detail may quote the function.
type LoadError struct {
	Reason          api.Reason
	Summary, Detail string
}

func (e *LoadError) Error() string { return e.Summary }

func refuse(reason api.Reason, format string, args ...any) *LoadError {
	return &LoadError{Reason: reason, Summary: fmt.Sprintf(format, args...)}
}

// prepare returns the program of that name in dir or, with no name, the obvious one.
func prepare(dir, name string) (Program, error) {
	name, err := find(dir, name)
	if err != nil {
		return Program{}, err
	}
	p, path := Program{Name: name}, filepath.Join(dir, name)
	if err := normalize(path); err != nil {
		return p, err
	}
	normalizeHelpers(dir, helperDepth)
	head, err := readHead(path)
	if err != nil {
		return p, err
	}
	if bytes.HasPrefix(head, []byte(elfMagic)) {
		p.Args = []string{path}
		return p, checkBinary(name, path)
	}
	if err := checkText(name, head); err != nil {
		return p, err
	}
	interpreter, err := findInterpreter(name, string(head))
	p.Args = slices.Concat(interpreter, []string{path})
	return p, err
}

func find(dir, name string) (string, error) {
	if name != "" && filepath.IsLocal(name) && isFile(filepath.Join(dir, name)) {
		return filepath.Clean(name), nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var all, files []string
	for _, entry := range entries {
		all = append(all, entry.Name())
		if !strings.HasPrefix(entry.Name(), ".") && isFile(filepath.Join(dir, entry.Name())) {
			files = append(files, entry.Name())
		}
	}
	problem := fmt.Sprintf("the handler '%s' names no file in the function's source", name)
	if name == "" {
		if found := obvious(dir, files); found != "" {
			return found, nil
		}
		problem = "the function's source has no obvious program at its top level"
	}
	failure := refuse(api.ReasonHandlerNotFound, "%s; set the handler to FILE, cgi:FILE or server:FILE, such as hello.sh, or start a server with a Procfile or spec.command", problem)
	if len(all) > maxListed {
		all = append(all[:maxListed], "and more")
	}
	failure.Detail = "The source holds: " + strings.Join(all, ", ")
	return "", failure
}

// obvious returns the only program among files, or the one with a usual name, or "".
func obvious(dir string, files []string) string {
	programs := slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		return slices.Contains(projectTools, name) || !Is(filepath.Join(dir, name))
	})
	if len(programs) == 1 {
		return programs[0]
	}
	for _, usual := range usualNames {
		if i := slices.IndexFunc(programs, func(name string) bool { return strings.TrimSuffix(name, filepath.Ext(name)) == usual }); i >= 0 {
			return programs[i]
		}
	}
	if slices.Contains(files, phpIndex) {
		return phpIndex
	}
	if len(files) == 1 && !strings.HasPrefix(files[0], "README") {
		return files[0]
	}
	return ""
}

// Is reports whether the file at path is a Linux binary or a script.
func Is(path string) bool {
	if strings.EqualFold(filepath.Ext(path), ".sh") {
		return true
	}
	if !isFile(path) { // Opening a pipe would block.
		return false
	}
	head, _ := readHead(path) // What cannot be read is no program.
	return bytes.HasPrefix(head, []byte(elfMagic)) || bytes.HasPrefix(bytes.TrimPrefix(head, []byte(bom)), []byte("#!"))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func readHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, headBytes))
}
