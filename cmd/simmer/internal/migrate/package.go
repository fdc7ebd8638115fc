package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api/v1alpha1"
)

// A codePackage is the code of the functions that name it.
type codePackage struct {
	doc *document
	// One of local and remote is set.
	local  *local
	remote v1alpha1.Source
	// isSource is true if the code has yet to be built.
	isSource bool
	command  string
	used     bool
}

// An archiveSpec is a package's source or deployment, as Fission records it.
type archiveSpec struct {
	fields
	literal []byte
	url     string
	sha256  string
	oci     v1alpha1.OCISource
}

func readArchive(f fields) archiveSpec {
	f.ignore("type") // It only says which of the others is set.
	a := archiveSpec{fields: f, literal: read[[]byte](f, "literal"), url: f.text("url")}
	if checksum := f.child("checksum"); cmp.Or(checksum.text("type"), "sha256") == "sha256" {
		a.sha256 = strings.ToLower(checksum.text("sum"))
	}
	oci := f.child("oci")
	a.oci = v1alpha1.OCISource{
		Image:       oci.text("image"),
		Path:        strings.Trim(oci.text("subPath"), "/"),
		PullSecrets: read[[]corev1.LocalObjectReference](oci, "imagePullSecrets"),
	}
	if digest := oci.text("digest"); digest != "" && !strings.Contains(a.oci.Image, "@") {
		a.oci.Image += "@" + digest
	}
	return a
}

func (a archiveSpec) isSet() bool { return len(a.literal) > 0 || a.url != "" || a.oci.Image != "" }

func (c *converter) codePackage(d *document) {
	d.spec.child("environment").ignore("name", "namespace") // A function names its own.
	p := &codePackage{doc: d, command: strings.TrimSpace(d.spec.text("buildcmd"))}
	deployment, source := readArchive(d.spec.child("deployment")), readArchive(d.spec.child("source"))
	code := deployment
	switch {
	case !deployment.isSet():
		code, p.isSource = source, true
	case source.isSet():
		source.report(Changed, "", "it is left out with any buildcmd, since the deployment archive is used as it was built")
		if u := c.uploadSpecs[strings.TrimPrefix(source.url, uploadScheme)]; u != nil {
			u.used = true
		}
	}
	err := c.locate(p, code)
	if err == nil && p.local != nil {
		err = p.local.inspect(d, p.isSource)
	}
	if err != nil {
		d.skip("%v", err)
	}
	if d.skipped == nil {
		c.packages[d.key] = p
	}
}

// locate finds the code. It reads only files, and never dials an archive's URL.
func (c *converter) locate(p *codePackage, a archiveSpec) (err error) {
	switch {
	case !a.isSet():
		return errors.New("it has neither a source nor a deployment archive")
	case len(a.literal) > 0:
		p.local, err = c.stageBytes(a.literal)
		return err
	case a.oci.Image != "":
		p.remote.OCI = &a.oci
		return nil
	case strings.HasPrefix(a.url, uploadScheme):
		name := strings.TrimPrefix(a.url, uploadScheme)
		u := c.uploadSpecs[name]
		if u == nil {
			return fmt.Errorf("its archive is missing: %s", c.whyAbsent(kindUpload, uploadKey(name)))
		}
		u.used, p.local = true, u.local
		return nil
	}

	address, err := url.Parse(a.url)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return fmt.Errorf("%s is not an http, https or archive:// address", a.pathTo("url"))
	case address.User != nil:
		address.User = nil
		a.url = address.String()
		a.report(Check, "url", "its user and password are left out; put them in a Secret, and name that in source.url.secretName")
	case strings.HasPrefix(address.Hostname(), "storagesvc") || path.Clean(address.Path) == "/v1/archive" && address.Query().Has("id"):
		p.local, err = c.savedArchive(p, a)
		if p.local != nil || err != nil {
			return err
		}
	}
	p.remote.URL = &v1alpha1.URLSource{URL: a.url, SHA256: a.sha256}
	return nil
}

// savedArchive returns the user's copy of an archive in Fission's storage. If
// there is none, it returns nil and says how to make one.
func (c *converter) savedArchive(p *codePackage, a archiveSpec) (*local, error) {
	key := p.doc.key
	name := filepath.Join(cmp.Or(c.Archives, "DIR"), key.Namespace, key.Name)
	if c.Archives != "" && filepath.IsLocal(filepath.Join(key.Namespace, key.Name)) {
		saved := &local{path: name}
		sum, _, err := saved.checksum()
		switch {
		case err == nil && a.sha256 != "" && sum != a.sha256:
			return nil, fmt.Errorf("%s does not have the package's checksum; save it again", name)
		case err == nil:
			return saved, nil
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	verb := "getdeploy"
	if p.isSource {
		verb = "getsrc"
	}
	a.report(Check, "url", "it is in Fission's storage, which goes when Fission does, and which recent releases open only to Fission; "+
		"save it with 'fission package %s --name %s -n %s --output %s', and migrate with --archives %s",
		verb, key.Name, key.Namespace, name, cmp.Or(c.Archives, "DIR"))
	return nil, nil
}

// stageBytes keeps a literal in a file, as all other code is.
func (c *converter) stageBytes(content []byte) (*local, error) {
	dir, err := os.MkdirTemp(c.Scratch, "")
	if err != nil {
		return nil, err
	}
	staged := &local{path: filepath.Join(dir, "literal")}
	return staged, os.WriteFile(staged.path, content, 0o600)
}
