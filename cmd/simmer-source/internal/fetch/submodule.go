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
	"simmer.dev/simmer/internal/source/prepare"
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
	address, elsewhere := submoduleAddress(c.address, listed[at].Option("url"))
	if address == "" {
		return prepare.Fail(api.ReasonInvalidSource, "the submodule %q is not on a server; correct its url or, %s", origin, leaveOutSubmodule)
	}
	f, remedy := c.fetcher, leaveOutSubmodule
	if elsewhere {
		f, remedy = f.anonymous(), "it is on another host, which gets no credentials, so mirror a private one on the source's or, "+remedy
	}
	module, err := f.checkOut(ctx, address, commit.String(), "")
	if err != nil {
		return fmt.Errorf("fetch the submodule %q: %v; %s", origin, err, remedy) //nolint:errorlint // A wrapped reason would hide this remedy.
	}
	return module.write(ctx, tw, module.root, ".", target)
}

// submoduleAddress returns where to fetch a submodule, or "" if that is no server. On its parent's host it has
// the parent's protocol, port and user, for which the Secret has credentials. Elsewhere it is https, which
// needs no key, and whose every request is held to the Policies' hosts.
func submoduleAddress(parent, given string) (address string, elsewhere bool) {
	server, err := transport.NewEndpoint(parent)
	if err != nil {
		return "", false
	}
	location := path.Join(server.Path, given)
	if !strings.HasPrefix(given, "./") && !strings.HasPrefix(given, "../") {
		module, err := transport.NewEndpoint(given)
		if err != nil || module.Host == "" || module.Protocol == "file" {
			return "", false
		}
		if !strings.EqualFold(module.Host, server.Host) {
			web := transport.Endpoint{Protocol: "https", Host: module.Host, Path: module.Path}
			if module.Protocol == web.Protocol {
				web.Port = module.Port
			}
			return web.String(), true
		}
		location = module.Path
	}
	if !strings.Contains(parent, "://") {
		// In git@host:team/shop.git, the path starts at the user's home unless it has a slash.
		if !path.IsAbs(server.Path) {
			location = strings.TrimPrefix(location, "/")
		}
		return strings.TrimSuffix(parent, server.Path) + location, false
	}
	server.Path = location
	return server.String(), false
}
