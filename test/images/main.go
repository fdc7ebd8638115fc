// Command images builds container images without Docker. Run it from the repository's root.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const usage = `usage:
  images push REGISTRY TAG                 push Simmer's images for amd64 and arm64
  images archive DIR REGISTRY TAG ARCH...  write them to DIR as OCI archives
  images save DIR PROGRAM                  write DIR/PROGRAM.tar for this machine, tagged by content
  images wrap ROOTFS IMAGE OUT [NAME=VALUE...]  make the image archive OUT from a tar of a root file system`

// packages maps each program to its source.
var packages = map[string]string{
	"simmer-server":     "./cmd/simmer-server",
	"simmer-fetcher":    "./fetcher-sidecar",
	"simmer-source":     "./cmd/simmer-source",
	"simmer-supervisor": "./cmd/simmer-supervisor",
	"simmer-wrapper":    "./krm/wrapper",
	"krm-label":         "./examples/krm",
	"fission":           "./test/images/fission",
	"pause":             "./test/images/pause",
}

// released lists the images that an install needs.
var released = []string{"simmer-server", "simmer-fetcher"}

// companions lists the programs that an image holds beside the one that it is named after.
var companions = map[string][]string{
	"simmer-fetcher": {"simmer-source", "simmer-supervisor"},
	"simmer-server":  {"simmer-wrapper"},
}

// places holds the paths of the programs that are not at the top of their image.
var places = map[string]string{"simmer-wrapper": "wrapper-server/wrapper-server"}

// links holds an image's symbolic links and their targets. The server's are the
// paths that Porch's manifests name, before and after they moved to /home/nonroot.
var links = map[string]map[string]string{
	"simmer-server": {
		"server":                           "simmer-server",
		"grpc-health-probe":                "wrapper-server/wrapper-server",
		"bin/cp":                           "../wrapper-server/wrapper-server",
		"wrapper-server/grpc-health-probe": "wrapper-server",
		"home/nonroot/server":              "../../simmer-server",
		"home/nonroot/grpc-health-probe":   "../../wrapper-server/wrapper-server",
		"home/nonroot/wrapper-server":      "../../wrapper-server",
	},
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	switch {
	case len(args) == 3 && args[0] == "push":
		for _, program := range released {
			if err := push(out, args[1], program, args[2], compile); err != nil {
				return err
			}
		}
		return nil
	case len(args) >= 5 && args[0] == "archive":
		for _, program := range released {
			if err := archive(args[1], args[2], program, args[3], args[4:], compile); err != nil {
				return err
			}
		}
		return nil
	case len(args) == 3 && args[0] == "save":
		return save(out, args[1], args[2], compile)
	case len(args) >= 4 && args[0] == "wrap":
		image, err := newImage(tarballAt(args[1]), runtime.GOARCH, v1.Config{Env: append(args[4:], defaultPath)})
		if err != nil {
			return err
		}
		return writeArchive(args[3], args[2], image)
	default:
		return errors.New(usage)
	}
}

func reference(registry, program, tag string) (name.Tag, error) {
	ref, err := name.NewTag(strings.TrimSuffix(registry, "/")+"/"+program+":"+tag, name.StrictValidation)
	if err != nil {
		return ref, fmt.Errorf("want a registry such as registry.example/team, and a tag such as 0.1.0: %w", err)
	}
	return ref, nil
}

// push publishes a program's multi-architecture index and prints its reference, with the digest.
func push(out io.Writer, registry, program, tag string, compile compiler) error {
	ref, err := reference(registry, program, tag)
	if err != nil {
		return err
	}
	index, err := programIndex(program, tag, []string{"amd64", "arm64"}, compile)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return fmt.Errorf("hash %s: %w", ref, err)
	}
	login := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	// An upgrade to the same tag would roll no pod, and nodes would keep the image that they have.
	if pushed, err := remote.Head(ref, login); err == nil && pushed.Digest != digest {
		return fmt.Errorf("%s is taken by another build; give this one a tag of its own, with make images TAG=..., and then simmer install --tag", ref)
	}
	if err := remote.WriteIndex(ref, index, login); err != nil {
		return fmt.Errorf("push %s: %w", ref, err)
	}
	_, err = fmt.Fprintf(out, "%s@%s\n", ref, digest)
	return err
}

// save writes a program's image archive and prints its reference, which changes only when the image does.
func save(out io.Writer, dir, program string, compile compiler) error {
	image, err := programImage(program, runtime.GOARCH, compile)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return fmt.Errorf("hash %s: %w", program, err)
	}
	ref := "localhost/" + program + ":" + digest.Hex[:12]
	if err := writeArchive(filepath.Join(dir, program+".tar"), ref, image); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, ref)
	return err
}

func writeArchive(path, ref string, image v1.Image) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := tarball.WriteToFile(path, tag, image); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
