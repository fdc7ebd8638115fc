package functionspec

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
)

const (
	maxPathBytes = 1024 // +limit=source-path-bytes
	maxPartBytes = 255  // Linux's limit +limit=source-path-part-bytes
	// maxFileErrors keeps the answer readable when a tool got every name wrong.
	maxFileErrors = 10
)

func source(s *v1alpha1.Source, at *field.Path) field.ErrorList {
	var kinds []string
	for kind, isSet := range map[string]bool{
		"files": len(s.Files) > 0, "archive": len(s.Archive) > 0, "configMap": s.ConfigMap != nil,
		"url": s.URL != nil, "oci": s.OCI != nil, "git": s.Git != nil, "upload": s.Upload != nil,
	} {
		if isSet {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	switch {
	case len(kinds) == 0:
		return field.ErrorList{field.Required(at, "set one of files, archive, configMap, url, oci, git and upload to the function's code, or set spec.command to run a program of the pool's image")}
	case len(kinds) > 1:
		return field.ErrorList{field.Forbidden(at.Child(kinds[0]), "set only one of "+strings.Join(kinds, " and "))}
	case len(s.Files) > 0:
		return files(s.Files, at.Child("files"))
	case s.URL != nil:
		return address(s.URL.URL, at.Child("url", "url"), "https", "http")
	case s.OCI != nil:
		return oci(s.OCI, at.Child("oci"))
	case s.Git != nil:
		return git(s.Git, at.Child("git"))
	case s.Upload != nil:
		return upload(s.Upload, at.Child("upload"))
	default:
		return size(len(s.Archive), at.Child("archive"), "let the CLI upload it, or move dependencies and data into the pool's image")
	}
}

func upload(u *v1alpha1.UploadSource, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if u.Size > blobs.MaxBytes {
		errs = append(errs, field.Invalid(at.Child("size"), u.Size, fmt.Sprintf("the limit is %d MiB; move large files into the pool's image", blobs.MaxBytes>>20)))
	}
	if u.FileName != "" && (strings.Contains(u.FileName, "/") || pathProblem(u.FileName, nil) != "") {
		errs = append(errs, field.Invalid(at.Child("fileName"), u.FileName, "must be the name of a file, with no folder"))
	}
	return errs
}

func size(bytes int, at *field.Path, remedy string) field.ErrorList {
	if bytes <= v1alpha1.MaxInlineSourceBytes {
		return nil
	}
	return field.ErrorList{field.Invalid(at, field.OmitValueType{},
		fmt.Sprintf("is %d KiB, and the limit is %d KiB; %s", (bytes+1023)>>10, v1alpha1.MaxInlineSourceBytes>>10, remedy))}
}

func files(contents map[string]string, at *field.Path) field.ErrorList {
	total := 0
	for _, text := range contents {
		total += len(text)
	}
	errs := size(total, at, "zip the files and use archive, or move dependencies and data into the pool's image")
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if problem := pathProblem(name, contents); problem != "" {
			errs = append(errs, field.Invalid(at, fmt.Sprintf("%.200s", name), problem))
		}
		if len(errs) == maxFileErrors {
			break
		}
	}
	return errs
}

// pathProblem says why name cannot be a file beside the others. Only the clean
// form of a path is allowed, so two names never mean the same file.
func pathProblem(name string, others map[string]string) string {
	tooLong := func(part string) bool { return len(part) > maxPartBytes }
	switch {
	case len(name) > maxPathBytes || slices.ContainsFunc(strings.Split(name, "/"), tooLong):
		return fmt.Sprintf("a path may have %d bytes, and each part of it %d; shorten it", maxPathBytes, maxPartBytes)
	case strings.Contains(name, `\`):
		return "separate folders with /"
	case strings.ContainsFunc(name, unicode.IsControl):
		return "a path must have no control characters"
	case name == "." || !fs.ValidPath(name) || strings.Index(name, ":/") == 1:
		return `must be a relative path such as lib/util.py, with no empty, "." or ".." part`
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, isFile := others[dir]; isFile {
			return fmt.Sprintf("%q is a file, and cannot also be a folder; rename one of them", dir)
		}
	}
	return ""
}
