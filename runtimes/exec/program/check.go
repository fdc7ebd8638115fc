package program

import (
	"bytes"
	"debug/elf"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
)

const buildRemedy = "build it for linux/" + runtime.GOARCH

var architectures = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_386: "386", elf.EM_ARM: "arm",
	elf.EM_PPC64: "ppc64", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64",
}

// foreignFormats names binaries by their first bytes.
var foreignFormats = map[string]string{
	"\xcf\xfa\xed\xfe": "a macOS program",
	"\xca\xfe\xba\xbe": "a macOS program or a Java class",
	"MZ":               "a Windows program",
	"\x00asm":          "a WebAssembly module",
}

// checkBinary finds the faults for which the kernel would say only "exec format
// error" or, worse, "no such file or directory".
func checkBinary(name, path string) error {
	f, err := elf.Open(path)
	if err != nil {
		failure := refuse(api.ReasonLoadFailed, "%s is a damaged or incomplete binary; %s again", name, buildRemedy)
		failure.Detail = err.Error()
		return failure
	}
	defer f.Close()
	built, known := architectures[f.Machine]
	if !known {
		built = f.Machine.String()
	}
	if built != runtime.GOARCH && (built != "386" || runtime.GOARCH != "amd64") {
		return refuse(api.ReasonLoadFailed, "%s is built for %s, and the pod's node is %s; %s, or give the pool a nodeSelector for kubernetes.io/arch",
			name, built, runtime.GOARCH, buildRemedy)
	}
	if f.Type != elf.ET_EXEC && f.Type != elf.ET_DYN || f.Entry == 0 {
		return refuse(api.ReasonLoadFailed, "%s is a library or a plugin, not a program; build an executable", name)
	}
	for _, segment := range f.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		text, err := io.ReadAll(io.LimitReader(segment.Open(), headBytes))
		if linker := string(bytes.TrimRight(text, "\x00")); err == nil && !isFile(linker) {
			return refuse(api.ReasonModuleNotFound, "%s is dynamically linked and needs %s, which the pool's image lacks; "+
				"link it statically (CGO_ENABLED=0 for Go, a musl target for Rust), or use an image with its C library", name, linker)
		}
	}
	return nil
}

// checkText refuses a file that is neither a Linux binary nor a script.
func checkText(name string, head []byte) error {
	if bytes.HasPrefix(head, []byte("#!")) || !bytes.ContainsRune(head, 0) {
		return nil
	}
	for magic, format := range foreignFormats {
		if bytes.HasPrefix(head, []byte(magic)) {
			return refuse(api.ReasonLoadFailed, "%s is %s; %s", name, format, buildRemedy)
		}
	}
	return refuse(api.ReasonLoadFailed, "%s is neither a script in UTF-8 nor a Linux program; set the handler to one", name)
}

// findInterpreter returns the command to which the script's path is appended.
func findInterpreter(name, head string) ([]string, error) {
	line, _, _ := strings.Cut(head, "\n")
	line, declared := strings.CutPrefix(line, "#!")
	line = strings.TrimSpace(line)
	if !declared || line == "" {
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case slices.Contains([]string{".go", ".rs", ".c", ".cpp", ".java"}, extension):
			return nil, refuse(api.ReasonLoadFailed, "%s is source code; %s, and give the function the binary", name, buildRemedy)
		case slices.Contains([]string{".py", ".js", ".mjs", ".rb", ".pl"}, extension):
			return nil, refuse(api.ReasonSyntaxError, "%s:1 does not name its interpreter; begin it with #!/usr/bin/env and the interpreter's name", name)
		case extension == ".php":
			line = phpCGI
		default:
			line = "/bin/sh"
		}
	}

	// As in the kernel, all that follows the interpreter is one argument.
	command := []string{line}
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		command = []string{line[:i], strings.TrimSpace(line[i:])}
	}
	// Doing env's simplest work here shows what is missing, and needs no env.
	if filepath.Base(command[0]) == "env" && len(command) == 2 && !strings.ContainsAny(command[1], "=\"'\\$") {
		if words := strings.Fields(strings.TrimPrefix(command[1], "-S")); len(words) > 0 && words[0][0] != '-' {
			command = words
		}
	}
	// Images disagree on whether bash and python3 are in /bin, /usr/bin or /usr/local/bin.
	for _, candidate := range []string{command[0], filepath.Base(command[0])} {
		if path, err := exec.LookPath(candidate); err == nil {
			command[0] = path
			return command, nil
		}
	}
	failure := refuse(api.ReasonModuleNotFound, "%s:1 needs the interpreter %s, which the pool's image lacks; "+
		"use an image that has it, name another after #!, or give a static binary", name, filepath.Base(command[0]))
	failure.Detail = "Looked for " + command[0] + ", and on PATH."
	return nil, failure
}
