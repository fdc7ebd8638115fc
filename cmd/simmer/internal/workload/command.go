package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"simmer.dev/simmer/runtimes/exec/shellword"
)

const (
	ownPort    = "$(" + ownPortVariable + ")"
	setOwnPort = portVariable + "=" + ownPort
)

// command combines the container's command and args with the image's, as the kubelet does.
func (r *resolver) command(ctx context.Context) (words []string, from string, err error) {
	if len(r.Command) > 0 {
		return r.Command, "", nil
	}
	own := fromContainer(slices.Concat(r.container.Command, r.container.Args))
	if len(r.container.Command) > 0 {
		return own, "the container", nil
	}
	if err := r.readImage(ctx); err != nil {
		return nil, "", err
	}
	if len(own) > 0 {
		return append(fromImage(r.image.Entrypoint), own...), "the image and the container's args", nil
	}
	words = fromImage(slices.Concat(r.image.Entrypoint, r.image.Cmd))
	if len(words) == 0 {
		return nil, "", fmt.Errorf("the image %s has neither an ENTRYPOINT nor a CMD", r.container.Image)
	}
	return words, "the image", nil
}

// fromContainer escapes $PORT, which the loader replaces and Kubernetes does not.
// They agree on $(NAME) and $$.
func fromContainer(words []string) []string {
	return replaceReferences(words, func(match string) string {
		if match == "$$" || strings.HasPrefix(match, "$(") {
			return match
		}
		return "$" + match
	})
}

// fromImage escapes every $, since nothing is replaced in an image's command.
func fromImage(words []string) []string {
	escaped := make([]string, len(words))
	for i, word := range words {
		escaped[i] = strings.ReplaceAll(word, "$", "$$")
	}
	return escaped
}

// usesPort reports whether a command tells its server the port.
func usesPort(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return shellword.Port.MatchString(word) || strings.Contains(word, "$(PORT)")
	})
}

// withOwnPort returns a command for which PORT has the value of ownPortVariable.
func withOwnPort(words []string) []string {
	return append([]string{"env", setOwnPort}, replaceReferences(words, func(match string) string {
		if match == "$(PORT)" {
			return ownPort
		}
		return match
	})...)
}

func replaceReferences(words []string, replace func(match string) string) []string {
	replaced := make([]string, len(words))
	for i, word := range words {
		replaced[i] = shellword.Reference.ReplaceAllStringFunc(word, replace)
	}
	return replaced
}
