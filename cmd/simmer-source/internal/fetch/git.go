package fetch

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
)

// peeled ends the name under which a server lists the commit of an annotated tag.
const peeled = "^{}"

func (f *fetcher) git(ctx context.Context, source *v1alpha1.GitSource) (Result, error) {
	c, err := f.checkOut(ctx, source.URL, source.Ref, f.Known)
	if errors.Is(err, errUnchanged) {
		return Result{Resolved: f.Known}, nil
	} else if err != nil {
		return Result{}, err
	}
	tree, folder := c.root, folderOf(source.Path)
	if folder != "." {
		tree, err = tree.Tree(folder)
	}
	if err != nil || len(tree.Entries) == 0 {
		return Result{}, noFolder(folder)
	}
	packed, err := f.packEntries(ctx, func(tw *tar.Writer) error { return c.write(ctx, tw, tree, folder, ".") })
	return Result{Resolved: c.commit.String(), Path: packed}, err
}

// A checkout is one commit of a source's repository, or of a submodule's.
type checkout struct {
	*fetcher
	address    string
	repository *git.Repository
	commit     plumbing.Hash
	root       *object.Tree
}

var errUnchanged = errors.New("the ref still names the known commit")

func (f *fetcher) checkOut(ctx context.Context, address, ref, known string) (*checkout, error) {
	auth, err := f.setUpTransport(address)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(f.Dir, "repository")
	if err != nil {
		return nil, err
	}
	repository, err := git.PlainInit(dir, true)
	if err != nil {
		return nil, err
	}
	remote := git.NewRemote(repository.Storer, &config.RemoteConfig{Name: "origin", URLs: []string{address}})
	refs, err := remote.ListContext(ctx, &git.ListOptions{Auth: auth, PeelingOption: git.AppendPeeled})
	if err != nil {
		return nil, gitFailure(address, err)
	}
	name, id := resolve(refs, ref)
	switch {
	case id.IsZero():
		return nil, prepare.Fail(api.ReasonSourceNotFound, "%s has no branch or tag %q; set ref to one, or to all 40 digits of a commit", address, cmp.Or(ref, "HEAD"))
	case id.String() == known:
		return nil, errUnchanged
	}

	fmt.Fprintln(f.log, "Fetching", id, "from", address)
	get := func(depth int, specs ...config.RefSpec) error {
		return remote.FetchContext(ctx, &git.FetchOptions{Auth: auth, RefSpecs: specs, Depth: depth, Tags: git.NoTags})
	}
	const local = "refs/simmer/source"
	err = get(1, config.RefSpec("+"+name+":"+local))
	if err != nil && prepare.IsCommit(name) {
		// Not every server gives out a commit that is not the tip of a ref.
		err = get(0, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	}
	if err != nil {
		return nil, gitFailure(address, err)
	}
	if !prepare.IsCommit(ref) {
		// A push may have moved the ref since it was listed.
		if now, err := repository.ResolveRevision(local); err == nil {
			id = *now
		}
	}
	commit, err := repository.CommitObject(id)
	if err != nil {
		return nil, prepare.Fail(api.ReasonSourceNotFound, "%s has no commit %s; push it, or correct ref", address, id)
	}
	root, err := commit.Tree()
	return &checkout{fetcher: f, address: address, repository: repository, commit: id, root: root}, err
}

// setUpTransport prepares for the address's protocol, and refuses those that read local files.
// What it prepares is global, and holds until the next call.
func (f *fetcher) setUpTransport(address string) (transport.AuthMethod, error) {
	endpoint, err := transport.NewEndpoint(address)
	if err != nil {
		return nil, prepare.Fail(api.ReasonInvalidSource, "the repository's URL is not valid: %v", withoutURL(err))
	}
	// Azure DevOps insists on these, and a fetch into an empty repository never uses them.
	transport.UnsupportedCapabilities = slices.DeleteFunc(transport.UnsupportedCapabilities, isMultiACK)
	switch endpoint.Protocol {
	case "http", "https":
		origin, err := url.Parse(address)
		if err != nil {
			return nil, withoutURL(err)
		}
		// Forges take a token as the password of any user.
		web, err := f.client(origin, "git")
		if err != nil {
			return nil, err
		}
		client.InstallProtocol("http", githttp.NewClient(web))
		client.InstallProtocol("https", githttp.NewClient(web))
		return nil, nil
	case "ssh":
		if f.credential("ssh-privatekey") == "" || f.credential("known_hosts") == "" {
			return nil, errors.New("ssh needs a Secret with the keys ssh-privatekey and known_hosts; name one in secretName")
		}
		keys, err := gitssh.NewPublicKeys(cmp.Or(endpoint.User, "git"), []byte(f.credential("ssh-privatekey")), f.credential("password"))
		if err != nil {
			return nil, fmt.Errorf("read the Secret's ssh-privatekey: %w; if it has a passphrase, give that as password", err)
		}
		// Only with hosts from this variable does go-git ask for a kind of key that is listed.
		return keys, os.Setenv("SSH_KNOWN_HOSTS", filepath.Join(f.Secrets[0], "known_hosts"))
	default:
		return nil, prepare.Fail(api.ReasonInvalidSource, "the repository's URL must be https, http or ssh")
	}
}

func isMultiACK(c capability.Capability) bool {
	return c == capability.MultiACK || c == capability.MultiACKDetailed
}

// resolve returns what to ask the server for, and the commit that this gives. A
// branch wins over a tag of the same name.
func resolve(refs []*plumbing.Reference, ref string) (name string, commit plumbing.Hash) {
	listed := map[string]*plumbing.Reference{}
	for _, r := range refs {
		listed[r.Name().String()] = r
	}
	if prepare.IsCommit(ref) {
		commit = plumbing.NewHash(ref)
		for _, r := range refs {
			if r.Hash() == commit {
				return strings.TrimSuffix(r.Name().String(), peeled), commit
			}
		}
		return commit.String(), commit
	}
	ref = cmp.Or(ref, "HEAD")
	for _, name := range []string{ref, "refs/heads/" + ref, "refs/tags/" + ref} {
		if r := listed[name]; r != nil && r.Type() == plumbing.SymbolicReference {
			name = r.Target().String()
		}
		if r := cmp.Or(listed[name+peeled], listed[name]); r != nil {
			return name, r.Hash()
		}
	}
	return "", plumbing.ZeroHash
}

func gitFailure(address string, err error) error {
	switch {
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return prepare.Fail(api.ReasonSourceNotFound, "there is no repository at %s; correct the URL, or give it credentials", address)
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return prepare.Fail(api.ReasonSourceNotFound, "%s is empty; push a commit to it", address)
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return fmt.Errorf("%s refused the credentials, or needs some; %s", address, checkSecret)
	default:
		return fmt.Errorf("fetch from %s: %w", address, withoutURL(err))
	}
}

// write puts a tree, which is the repository's folder from, in the archive's folder to.
func (c *checkout) write(ctx context.Context, tw *tar.Writer, tree *object.Tree, from, to string) error {
	large, err := c.newLFS()
	if err != nil {
		return err
	}
	walker := object.NewTreeWalker(tree, true, nil)
	defer walker.Close()
	for {
		name, entry, err := walker.Next()
		// Not path.Join, which would hide a name with .. from the unpacker.
		origin, target := path.Join(from, name), strings.TrimPrefix(to+"/"+name, "./")
		switch {
		case errors.Is(err, io.EOF):
			return large.write(ctx, tw)
		case err != nil:
			return err
		case entry.Mode == filemode.Submodule:
			err = c.writeSubmodule(ctx, tw, origin, target, entry.Hash)
		case entry.Mode != filemode.Dir && !large.add(origin, target, entry):
			err = writeBlob(tw, c.repository, target, entry)
		}
		if err != nil {
			return err
		}
	}
}

// configFile parses a file at the top of the commit, in the syntax of Git's configuration. A missing one is empty.
func (c *checkout) configFile(name string) (*gitconfig.Config, error) {
	parsed := gitconfig.New()
	file, err := c.root.File(name)
	if errors.Is(err, object.ErrFileNotFound) {
		return parsed, nil
	} else if err != nil {
		return nil, err
	}
	text, err := file.Contents()
	if err != nil {
		return nil, err
	}
	if err := gitconfig.NewDecoder(strings.NewReader(text)).Decode(parsed); err != nil {
		return nil, prepare.Fail(api.ReasonInvalidSource, "%s of %s does not parse: %v; correct it", name, c.address, err)
	}
	return parsed, nil
}

func writeBlob(tw *tar.Writer, repository *git.Repository, name string, entry object.TreeEntry) error {
	blob, err := repository.BlobObject(entry.Hash)
	if err != nil {
		return err
	}
	content, err := blob.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	if entry.Mode != filemode.Symlink {
		return writeFile(tw, &tar.Header{Name: name, Mode: int64(entry.Mode) & 0o777, Size: blob.Size}, content)
	}
	target, err := io.ReadAll(io.LimitReader(content, 8<<10))
	if err != nil {
		return err
	}
	return tw.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: string(target)})
}

func writeFile(tw *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := tw.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(tw, content)
	return err
}
