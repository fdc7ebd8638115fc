package fetch

import (
	"archive/tar"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/prepare"
)

const leaveOutSubmodule = `to leave it out, set "update = none" for it in .gitmodules`

// writeSubmodule puts the submodule at the repository's path origin in the archive's folder target.
func (c *checkout) writeSubmodule(ctx context.Context, tw *tar.Writer, origin, target string, commit plumbing.Hash) error {
	modules, err := c.configFile(".gitmodules")
	if err != nil {
		return err
	}
	listed := modules.Section("submodule").Subsections
	at := slices.IndexFunc(listed, func(module *gitconfig.Subsection) bool { return path.Clean(module.Option("path")) == origin })
	if at < 0 || listed[at].Option("update") == "none" {
		fmt.Fprintf(c.log, "Leaving out the submodule %q, as Git would\n", origin)
		return nil
	}
	address, ok := submoduleAddress(c.address, listed[at].Option("url"))
	if !ok {
		return prepare.Fail(api.ReasonInvalidSource, "the submodule %q is not on the source's server; mirror it there or, %s", origin, leaveOutSubmodule)
	}
	module, err := c.checkOut(ctx, address, c.auth, commit.String(), "")
	if err != nil {
		return fmt.Errorf("fetch the submodule %q: %v; %s", origin, err, leaveOutSubmodule) //nolint:errorlint // A wrapped reason would hide this remedy.
	}
	return module.write(ctx, tw, module.root, ".", target)
}

// submoduleAddress returns a submodule's address with the protocol, port and user of its parent's, for which the
// Secret has credentials. It refuses another host, which no Policy has judged.
func submoduleAddress(parent, given string) (address string, ok bool) {
	server, err := transport.NewEndpoint(parent)
	if err != nil {
		return "", false
	}
	location := path.Join(server.Path, given)
	if !strings.HasPrefix(given, "./") && !strings.HasPrefix(given, "../") {
		module, err := transport.NewEndpoint(given)
		if err != nil || !strings.EqualFold(module.Host, server.Host) {
			return "", false
		}
		location = module.Path
	}
	if !strings.Contains(parent, "://") {
		// In git@host:team/shop.git, the path starts at the user's home unless it has a slash.
		if !path.IsAbs(server.Path) {
			location = strings.TrimPrefix(location, "/")
		}
		return strings.TrimSuffix(parent, server.Path) + location, true
	}
	server.Path = location
	return server.String(), true
}
