package fetch

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/go-git/go-git/v5/plumbing/object"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

// These follow the specification and the batch API of Git LFS.
const (
	lfsMediaType       = "application/vnd.git-lfs+json"
	maxLFSPointerBytes = 1024
	lfsBatchSize       = 100
	maxLFSAnswerBytes  = 4 << 20
)

var lfsPointer = regexp.MustCompile(`\Aversion https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d{1,18})\n\z`)

const leaveOutLFS = "to do without a file, list it under lfs.fetchexclude in .lfsconfig"

// An lfsObject is content that the repository holds only a pointer to.
type lfsObject struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

type lfsFile struct {
	lfsObject
	header *tar.Header
}

// An lfsLink says where to download an object.
type lfsLink struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

// lfs collects a checkout's pointers, and writes the files that they stand for.
type lfs struct {
	checkout *checkout
	excluded gitignore.Matcher
	files    []lfsFile
}

func (c *checkout) newLFS() (*lfs, error) {
	settings, err := c.configFile(".lfsconfig")
	if err != nil {
		return nil, err
	}
	var patterns []gitignore.Pattern
	for pattern := range strings.FieldsFuncSeq(settings.Section("lfs").Option("fetchexclude"), func(r rune) bool { return r == ',' }) {
		patterns = append(patterns, gitignore.ParsePattern(strings.TrimSpace(pattern), nil))
	}
	return &lfs{checkout: c, excluded: gitignore.NewMatcher(patterns)}, nil
}

// add takes on the entry at the repository's path origin, if it is a pointer. An error in reading it is left for its writer to report.
func (l *lfs) add(origin, target string, entry object.TreeEntry) bool {
	file, err := l.checkout.root.TreeEntryFile(&entry)
	if err != nil || file.Size >= maxLFSPointerBytes || l.excluded.Match(strings.Split(origin, "/"), false) {
		return false
	}
	text, err := file.Contents()
	fields := lfsPointer.FindStringSubmatch(text)
	if err != nil || fields == nil {
		return false
	}
	size, _ := strconv.ParseInt(fields[2], 10, 64) // 18 digits fit.
	l.files = append(l.files, lfsFile{lfsObject{fields[1], size}, &tar.Header{Name: target, Mode: int64(entry.Mode) & 0o777, Size: size}})
	return true
}

func (l *lfs) write(ctx context.Context, tw *tar.Writer) error {
	if len(l.files) == 0 {
		return nil
	}
	server, err := url.Parse(l.checkout.address)
	if err != nil || server.Scheme != "https" && server.Scheme != "http" {
		return prepare.Fail(api.ReasonInvalidSource, "%s is in Git LFS, which needs the repository's https URL; use that or, %s", l.files[0].header.Name, leaveOutLFS)
	}
	web, err := l.checkout.client(server, "git")
	if err != nil {
		return err
	}
	endpoint := strings.TrimSuffix(strings.TrimRight(server.String(), "/"), ".git") + ".git/info/lfs/objects/batch"
	fmt.Fprintln(l.checkout.log, "Fetching", len(l.files), "files from Git LFS")
	for batch := range slices.Chunk(l.files, lfsBatchSize) {
		asked, links, err := askLFS(ctx, web, endpoint, batch)
		if err != nil {
			return fmt.Errorf("ask Git LFS for %s: %w; %s", batch[0].header.Name, withoutURL(err), leaveOutLFS)
		}
		for _, file := range batch {
			if err := file.download(ctx, web, asked, links[file.OID], tw); err != nil {
				return fmt.Errorf("download %s from Git LFS: %w; %s", file.header.Name, withoutURL(err), leaveOutLFS)
			}
		}
	}
	return nil
}

// askLFS returns the request that it made, and the links that the server has, by object ID.
func askLFS(ctx context.Context, web *http.Client, endpoint string, files []lfsFile) (*http.Request, map[string]lfsLink, error) {
	body, err := json.Marshal(map[string]any{"operation": "download", "transfers": []string{"basic"}, "objects": files})
	if err != nil {
		return nil, nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header = http.Header{"Accept": {lfsMediaType}, "Content-Type": {lfsMediaType}}
	resp, err := web.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	var answer struct {
		Objects []struct {
			OID     string             `json:"oid"`
			Actions map[string]lfsLink `json:"actions"`
		} `json:"objects"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxLFSAnswerBytes)).Decode(&answer); err != nil {
		return nil, nil, fmt.Errorf("read the server's answer: %w", err)
	}
	links := map[string]lfsLink{}
	for _, found := range answer.Objects {
		links[found.OID] = found.Actions["download"]
	}
	return req, links, nil
}

func (f lfsFile) download(ctx context.Context, web *http.Client, asked *http.Request, link lfsLink, tw *tar.Writer) error {
	switch {
	case f.Size > blobs.MaxBytes:
		return errTooLarge
	case link.Href == "":
		return errors.New("the server does not have it, so push it with git lfs push")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link.Href, nil)
	if err != nil {
		return err
	}
	for name, value := range link.Header {
		req.Header.Set(name, value)
	}
	// The server chose this address, so it is held to the rules for a redirect.
	if err := web.CheckRedirect(req, []*http.Request{asked}); err != nil {
		return err
	}
	resp, err := web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	sum := sha256.New()
	if err := writeFile(tw, f.header, io.TeeReader(io.LimitReader(resp.Body, f.Size), sum)); err != nil {
		return err
	}
	if blobs.Digest(sum) != blobs.DigestPrefix+f.OID {
		return errors.New("it does not have the checksum that its pointer gives")
	}
	return nil
}
