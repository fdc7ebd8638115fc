// Command dist builds all that a release holds. Run it from the repository's root, with helm on the PATH.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	checksumsFile = "SHA256SUMS"
	versionSymbol = "simmer.dev/simmer/cmd/simmer/internal/command.version"
)

// versionFormat is what both Helm and a registry accept: a semantic version without build metadata.
var versionFormat = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[0-9A-Za-z.-]+)?$`)

type release struct {
	version, registry, dir string
	platforms              []platform
}

type platform struct{ os, arch string }

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version, which is also the images' tag")
	flag.StringVar(&r.registry, "registry", "registry.example/simmer", "where install.yaml looks for the images")
	flag.StringVar(&r.dir, "dir", "dist", "the folder to replace with the release")
	platforms := flag.String("platforms", "", "OS/ARCH,... of the CLI; the images get those of linux")
	flag.Parse()

	var err error
	r.platforms, err = parsePlatforms(*platforms)
	if err == nil {
		err = r.build()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for word := range strings.SplitSeq(list, ",") {
		system, arch, _ := strings.Cut(word, "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("%q is not a platform such as linux/amd64", word)
		}
		platforms = append(platforms, platform{system, arch})
	}
	return platforms, nil
}

func (r release) build() error {
	if !versionFormat.MatchString(r.version) {
		return fmt.Errorf("%q is not a version such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	// What an earlier release left would otherwise be summed with this one.
	if err := errors.Join(os.RemoveAll(r.dir), os.MkdirAll(r.dir, 0o755)); err != nil {
		return err
	}
	for _, step := range []func() error{r.manifests, r.images, r.clis, r.checksums} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r release) manifests() error {
	if _, err := run(nil, "helm", "package", "manifests/chart", "--version", r.version, "--app-version", r.version, "--destination", r.dir); err != nil {
		return err
	}
	rendered, err := run(nil, "helm", "template", "simmer", filepath.Join(r.dir, "simmer-"+r.version+".tgz"),
		"--namespace=simmer-system", "--no-hooks", "--set-string=image.registry="+strings.TrimSuffix(r.registry, "/"))
	if err != nil {
		return err
	}
	namespace, err := os.ReadFile("manifests/namespace.yaml")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir, "install.yaml"), fmt.Appendf(nil, "# Simmer %s\n%s%s", r.version, namespace, rendered), 0o644)
}

func (r release) images() error {
	var architectures []string
	for _, p := range r.platforms {
		if p.os == "linux" {
			architectures = append(architectures, p.arch)
		}
	}
	if len(architectures) == 0 {
		return nil
	}
	fmt.Fprintln(os.Stderr, "==> Building the images for", strings.Join(architectures, " and "))
	_, err := run(nil, "go", append([]string{"run", "./test/images", "archive", r.dir, r.registry, r.version}, architectures...)...)
	return err
}

func (r release) clis() error {
	for _, p := range r.platforms {
		fmt.Fprintf(os.Stderr, "==> Building the CLI for %s/%s\n", p.os, p.arch)
		program, pack, extension := "simmer", packTar, "tar.gz"
		if p.os == "windows" {
			program, pack, extension = "simmer.exe", packZip, "zip"
		}
		built := filepath.Join(".dev", "build", p.os+"-"+p.arch, program)
		if _, err := run([]string{"CGO_ENABLED=0", "GOOS=" + p.os, "GOARCH=" + p.arch},
			"go", "build", "-trimpath", "-ldflags=-s -w -X "+versionSymbol+"="+r.version, "-o", built, "./cmd/simmer"); err != nil {
			return err
		}
		name := fmt.Sprintf("simmer_%s_%s_%s.%s", r.version, p.os, p.arch, extension)
		if err := writePackage(filepath.Join(r.dir, name), pack, built, "LICENSE"); err != nil {
			return err
		}
	}
	return nil
}

// checksums writes what sha256sum --check reads.
func (r release) checksums() error {
	entries, err := os.ReadDir(r.dir)
	if err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, entry := range entries {
		content, err := fs.ReadFile(os.DirFS(r.dir), entry.Name())
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), entry.Name())
	}
	return os.WriteFile(filepath.Join(r.dir, checksumsFile), sums.Bytes(), 0o644)
}

// run returns a program's standard output.
func run(environment []string, program string, args ...string) ([]byte, error) {
	command := exec.Command(program, args...)
	command.Env, command.Stderr = append(os.Environ(), environment...), os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return output, nil
}
