package functionspec

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
)

// minPollInterval bounds the load of polling, since each poll is a pod.
const minPollInterval = 5 * time.Second

// scpLike matches Git's short form of an ssh address, such as git@example.com:team/shop.git.
var scpLike = regexp.MustCompile(`^([\w.-]+@)?[\w.-]+:[^/\\@\s][^\\@\s]*$`)

// address never repeats the value, which may hold a password.
func address(text string, at *field.Path, schemes ...string) field.ErrorList {
	var problem string
	switch u, err := url.Parse(text); {
	case err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "":
		problem = "must be an address that starts with " + strings.Join(schemes, ":// or ") + "://"
	case u.User != nil && (u.Scheme != "ssh" || strings.Contains(u.User.String(), ":")):
		problem = "must hold no credentials, which anyone who can read the Function would see; put them in a Secret, and name that in secretName"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(at, field.OmitValueType{}, problem)}
}

func git(g *v1alpha1.GitSource, at *field.Path) field.ErrorList {
	errs := folder(g.Path, at.Child("path"))
	short := scpLike.MatchString(g.URL)
	if !short {
		errs = append(errs, address(g.URL, at.Child("url"), "https", "http", "ssh")...)
	}
	if (short || strings.HasPrefix(g.URL, "ssh://")) && g.SecretName == "" {
		errs = append(errs, field.Required(at.Child("secretName"), "ssh needs a Secret with the keys ssh-privatekey and known_hosts; a public repository can use https"))
	}
	if strings.ContainsAny(g.Ref, ` ~^:?*[\`) || strings.Contains(g.Ref, "..") || strings.ContainsFunc(g.Ref, unicode.IsControl) {
		errs = append(errs, field.Invalid(at.Child("ref"), fmt.Sprintf("%.200s", g.Ref), "must be the name of a branch or tag, or all 40 digits of a commit"))
	}
	if poll := g.PollInterval; poll != nil && poll.Duration != 0 && poll.Duration < minPollInterval {
		errs = append(errs, field.Invalid(at.Child("pollInterval"), poll.Duration.String(), fmt.Sprintf("must be at least %s, or 0s for never", minPollInterval)))
	}
	return errs
}

func oci(o *v1alpha1.OCISource, at *field.Path) field.ErrorList {
	return append(image(o.Image, at.Child("image")), folder(o.Path, at.Child("path"))...)
}

func image(reference string, at *field.Path) field.ErrorList {
	if _, err := name.ParseReference(reference); err == nil {
		return nil
	}
	return field.ErrorList{field.Invalid(at, field.OmitValueType{},
		"must be a reference such as registry.example/team/shop:1.2, in lower case, with no scheme and no credentials")}
}

// folder allows the ways in which people write one: a, ./a, /a and a/.
func folder(path string, at *field.Path) field.ErrorList {
	clean := strings.Trim(strings.TrimPrefix(path, "./"), "/")
	if problem := pathProblem(clean, nil); clean != "" && clean != "." && problem != "" {
		return field.ErrorList{field.Invalid(at, fmt.Sprintf("%.200s", path), problem)}
	}
	return nil
}
