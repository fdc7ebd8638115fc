package function

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/internal/source/blobs"
)

// sourceKinds are the flags that each give a function its source.
var sourceKinds = []string{"code", "source-configmap", "url", "oci", "git"}

// sourceDetails lists the kinds of source that each further flag applies to.
var sourceDetails = []struct {
	flag  string
	kinds []string
}{
	{"sha256", []string{"url"}},
	{"oci-insecure", []string{"oci"}},
	{"git-ref", []string{"git"}},
	{"git-poll", []string{"git"}},
	{"source-path", []string{"git", "oci"}},
	{"source-secret", []string{"git", "oci", "url"}},
}

// sourceFlags are the flags for a source that the cluster fetches.
type sourceFlags struct {
	set *pflag.FlagSet

	configMap, url, oci, git  string
	sha256, ref, path, secret string
	poll                      time.Duration
	insecure                  bool
}

func (f *sourceFlags) addTo(set *pflag.FlagSet) {
	f.set = set
	set.StringVar(&f.configMap, "source-configmap", "", "Take the code from the ConfigMap `NAME`, and follow its changes")
	set.StringVar(&f.url, "url", "", "Download the code, an archive or one file, from a `URL`")
	set.StringVar(&f.sha256, "sha256", "", "Checksum that the download must have")
	set.StringVar(&f.oci, "oci", "", "Pull the code from an `IMAGE` or artifact")
	set.BoolVar(&f.insecure, "oci-insecure", false, "Allow a registry that speaks plain HTTP")
	set.StringVar(&f.git, "git", "", "Take the code from the repository at a `URL`, and follow its commits")
	set.StringVar(&f.ref, "git-ref", "", "Branch, tag or full commit ID (initially the default branch)")
	set.DurationVar(&f.poll, "git-poll", 0, "How often to look for a new commit; 0s is never (initially 5m)")
	set.StringVar(&f.path, "source-path", "", "`FOLDER` of the repository or image that holds the code")
	set.StringVar(&f.secret, "source-secret", "", "`NAME` of a Secret with credentials for --url, --oci or --git")
}

func (f *sourceFlags) given() []string {
	return slices.DeleteFunc(slices.Clone(sourceKinds), func(kind string) bool { return !f.set.Changed(kind) })
}

// kind returns the flag that gives a new function its source.
func (f *sourceFlags) kind() string { return append(f.given(), "code")[0] }

// check refuses flags that clash with each other, or with the source that the
// function has.
func (f *sourceFlags) check(current *v1alpha1.Source) error {
	given, kind := f.given(), kindOf(current)
	switch {
	case len(given) > 1:
		return clierr.Usagef("a function has one source: give only one of --%s", strings.Join(given, " and --"))
	case len(given) == 1:
		kind = given[0]
		if f.set.Lookup(kind).Value.String() == "" {
			return clierr.Usagef("--%s must not be empty", kind)
		}
	}
	for _, detail := range sourceDetails {
		if f.set.Changed(detail.flag) && !slices.Contains(detail.kinds, kind) {
			return clierr.Usagef("--%s needs a source given with --%s", detail.flag, strings.Join(detail.kinds, " or --"))
		}
	}
	if f.sha256 != "" && !blobs.ValidDigest(blobs.DigestPrefix+f.checksum()) {
		return clierr.Usagef("--sha256 takes the 64 hex digits that sha256sum prints")
	}
	if f.poll < 0 {
		return clierr.Usagef("--git-poll must not be negative")
	}
	return nil
}

func (f *sourceFlags) checksum() string {
	return strings.TrimPrefix(strings.ToLower(f.sha256), blobs.DigestPrefix)
}

// ApplyTo keeps the details of a source that stays of its kind, but for a checksum
// of another file and credentials for another host.
func (f *sourceFlags) applyTo(source *v1alpha1.Source) {
	switch {
	case f.configMap != "":
		*source = v1alpha1.Source{ConfigMap: &v1alpha1.ConfigMapSource{Name: f.configMap}}
	case f.url != "" && (source.URL == nil || source.URL.URL != f.url):
		old := cmp.Or(source.URL, &v1alpha1.URLSource{})
		*source = v1alpha1.Source{URL: &v1alpha1.URLSource{URL: f.url, SecretName: secretFor(f.url, old.URL, old.SecretName)}}
	case f.oci != "":
		*source = v1alpha1.Source{OCI: cmp.Or(source.OCI, &v1alpha1.OCISource{})}
		source.OCI.Image = f.oci
	case f.git != "":
		git := cmp.Or(source.Git, &v1alpha1.GitSource{})
		git.URL, git.SecretName = f.git, secretFor(f.git, git.URL, git.SecretName)
		*source = v1alpha1.Source{Git: git}
	}
	switch {
	case source.URL != nil:
		cli.SetIfGiven(f.set, "sha256", &source.URL.SHA256, f.checksum())
		cli.SetIfGiven(f.set, "source-secret", &source.URL.SecretName, f.secret)
	case source.OCI != nil:
		var secrets []corev1.LocalObjectReference
		if f.secret != "" {
			secrets = append(secrets, corev1.LocalObjectReference{Name: f.secret})
		}
		cli.SetIfGiven(f.set, "source-secret", &source.OCI.PullSecrets, secrets)
		cli.SetIfGiven(f.set, "source-path", &source.OCI.Path, f.path)
		cli.SetIfGiven(f.set, "oci-insecure", &source.OCI.Insecure, f.insecure)
	case source.Git != nil:
		cli.SetIfGiven(f.set, "git-ref", &source.Git.Ref, f.ref)
		cli.SetIfGiven(f.set, "git-poll", &source.Git.PollInterval, &metav1.Duration{Duration: f.poll})
		cli.SetIfGiven(f.set, "source-path", &source.Git.Path, f.path)
		cli.SetIfGiven(f.set, "source-secret", &source.Git.SecretName, f.secret)
	}
}

// secretFor returns the Secret of an old address, if the new one is on the same server.
func secretFor(address, old, secret string) string {
	server := func(address string) string {
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			return u.Scheme + "://" + u.Host
		}
		host, _, _ := strings.Cut(address, ":") // As in git@example.com:shop.git.
		return host
	}
	if server(address) != server(old) {
		return ""
	}
	return secret
}

func kindOf(source *v1alpha1.Source) string {
	switch {
	case source.ConfigMap != nil:
		return "configmap"
	case source.URL != nil:
		return "url"
	case source.OCI != nil:
		return "oci"
	case source.Git != nil:
		return "git"
	case source.Upload != nil:
		return "upload"
	case source.IsZero():
		return "none"
	default:
		return "inline"
	}
}

// describeSource gives the SOURCE cell of a table, such as git@0a1b2c3d4e5f.
func describeSource(source *v1alpha1.Source, status *v1alpha1.SourceStatus) string {
	if status == nil || status.Resolved == "" {
		return kindOf(source)
	}
	resolved := strings.TrimPrefix(status.Resolved, blobs.DigestPrefix)
	return kindOf(source) + "@" + resolved[:min(len(resolved), 12)]
}

func isSourceFlag(name string) bool {
	for _, detail := range sourceDetails {
		if detail.flag == name {
			return true
		}
	}
	return slices.Contains(sourceKinds, name)
}
