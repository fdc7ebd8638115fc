package program

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/runtimes/exec/shellword"
)

// maxNameBytes keeps a command that is a whole script from filling the log's first line.
const maxNameBytes = 200

// fromCommand returns the program that a command's first word names: a file of the source, or one in the image.
func fromCommand(dir string, command []string) (Program, error) {
	name := clip.To(strings.Join(strings.Fields(strings.Join(command, " ")), " "), maxNameBytes)
	written := clip.To(command[0], maxNameBytes) // Expanded, it could show a secret.
	command = slices.Concat(ExpandArgs(command[:1], os.Environ()), command[1:])
	path, err := exec.LookPath(command[0])
	if dir != "" {
		// The source's own file may have lost its execute bit, so it is not looked for on PATH.
		if own := filepath.IsLocal(command[0]) && isFile(filepath.Join(dir, command[0])); own && (err != nil || strings.Contains(command[0], "/")) {
			p, err := prepare(dir, command[0])
			return Program{Name: name, Args: slices.Concat(p.Args, command[1:]), Expand: true}, err
		}
		normalizeHelpers(dir, helperDepth)
	}
	if err != nil {
		failure := refuse(api.ReasonModuleNotFound,
			"the command's program, %s, is neither in the function's source nor in the pool's image; use an image that has it, or correct the command",
			written)
		failure.Detail = err.Error() + ". PATH is " + os.Getenv("PATH")
		return Program{}, failure
	}
	// Images leave npm and the like as scripts that start through env, which a small image lacks.
	head, _ := readHead(path) // A program need not be readable.
	var interpreter []string
	if strings.HasPrefix(string(head), "#!") {
		interpreter, err = findInterpreter(filepath.Base(path), string(head))
	}
	return Program{Name: name, Args: slices.Concat(interpreter, []string{path}, command[1:]), Expand: true}, err
}

var webProcess = regexp.MustCompile(`(?:^|[\r\n])[ \t]*web[ \t]*:[ \t]*(\S[^\r\n]*)`)

// WebCommand returns the command of the Procfile's web process, or "".
func WebCommand(dir string) string {
	path := filepath.Join(dir, Procfile)
	if !isFile(path) { // Opening a pipe would block.
		return ""
	}
	saved, _ := os.ReadFile(path) // What cannot be read has no process.
	match := webProcess.FindSubmatch(charset.DecodeAny(saved))
	if match == nil {
		return ""
	}
	return strings.TrimSpace(string(match[1]))
}

// fromProcfile uses a shell only for a command that needs one, since an image may have none.
func fromProcfile(dir string) (Program, error) {
	line := WebCommand(dir)
	if words, ok := shellword.SplitWithPort(line); ok {
		return fromCommand(dir, words)
	}
	// Procfiles are written for Heroku, which runs them with bash.
	shell := "bash"
	if _, err := exec.LookPath(shell); err != nil {
		shell = "sh"
	}
	p, err := fromCommand(dir, []string{shell, "-c", line})
	p.Name, p.Expand = clip.To(line, maxNameBytes), false
	return p, err
}

// ExpandArgs replaces $(NAME) and $$ as Kubernetes does in a container's command, and $PORT as a shell would.
func ExpandArgs(args, env []string) []string {
	values := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	expanded := make([]string, len(args))
	for i, arg := range args {
		expanded[i] = shellword.Reference.ReplaceAllStringFunc(arg, func(match string) string {
			if match == "$$" {
				return "$"
			}
			if value, ok := values[strings.Trim(match, "$(){}")]; ok {
				return value
			}
			return match
		})
	}
	return expanded
}
