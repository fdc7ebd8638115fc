package archive

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxLinkHops is how many symlinks Linux follows in one path.
const maxLinkHops = 40

// checkLinks refuses a tree in which any symlink leads out.
func checkLinks(ctx context.Context, tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.Type() != fs.ModeSymlink {
			return cmp.Or(err, ctx.Err())
		}
		target, err := fs.ReadLink(tree, name)
		if err != nil {
			return err
		}
		return cmp.Or(checkLink(tree, name, target), ctx.Err())
	})
}

// checkLink refuses the symlink name in tree if its target leads out of tree.
// It follows the other links on the way, because a/b -> .. makes a/b/.. escape
// although neither looks as if it did. A target that does not exist is allowed.
func checkLink(tree fs.FS, name, target string) error {
	escapes := fmt.Errorf("symlink %.200q points to %.200q, outside the source; replace it with a copy", name, target)
	here := path.Dir(name)
	var ahead []string
	for hops := 0; ; hops++ {
		if hops == maxLinkHops {
			return fmt.Errorf("symlink %.200q is part of a loop; remove it", name)
		}
		target = slashes(target)
		if isAbsolute(target) {
			return escapes
		}
		ahead = slices.Concat(strings.Split(target, "/"), ahead)
		for target = ""; target == ""; ahead = ahead[1:] {
			if len(ahead) == 0 {
				return nil
			}
			next := path.Join(here, ahead[0])
			if !fs.ValidPath(next) {
				return escapes
			}
			if link, err := fs.ReadLink(tree, next); err == nil {
				target = link
			} else {
				here = next
			}
		}
	}
}
