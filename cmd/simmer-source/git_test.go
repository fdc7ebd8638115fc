package main

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/origintest"
)

func TestGitSubmodules(t *testing.T) {
	shop, library, leaf := origintest.NewRepository(t), origintest.NewRepository(t), origintest.NewRepository(t)
	forge := http.NewServeMux()
	for team, repository := range map[string]*origintest.Repository{"/a": shop, "/b": library, "/c": leaf} {
		forge.Handle(team+"/", http.StripPrefix(team, repository.Handler()))
	}
	url := serve(t, forge) + "/a" + origintest.RepositoryPath
	link := func(parent *origintest.Repository, folder, commit, settings string) string {
		origintest.Write(t, parent.Dir, files{".gitmodules": fmt.Sprintf("[submodule \"one\"]\npath = %s\n%s\n", folder, settings)})
		parent.Git("add", "--ignore-removal", ".")
		parent.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+folder)
		parent.Git("commit", "--message=Link")
		return parent.Git("rev-parse", "HEAD")
	}
	pinned := leaf.Commit(files{"leaf.py": "pinned"})
	leaf.Commit(files{"leaf.py": "later"})
	library.Commit(files{"library.py": "library"})
	// Many repositories name their submodules by ssh, and are fetched by https.
	const nested = "url = git@127.0.0.1:c/shop"
	commit := link(library, "leaf", pinned, nested)
	shop.Commit(files{"api/main.py": "main"})

	link(shop, "api/lib", commit, "url = ../../b/shop")
	fetched(t, fromGit(url, "", "api"), login).holds(files{
		"main.py": "main", "lib/library.py": "library", "lib/leaf/leaf.py": "pinned", "lib/.gitmodules": "[submodule \"one\"]\npath = leaf\n" + nested + "\n",
	})
	link(shop, "api/lib", commit, "url = ../../nobody/shop")
	fetched(t, fromGit(url, "", "api"), login).fails(api.ReasonFetchFailed, `the submodule "api/lib"`)
	link(shop, "api/lib", commit, "url = "+library.Dir)
	fetched(t, fromGit(url, "", "api"), login).fails(api.ReasonInvalidSource, "update = none")
	link(shop, "api/lib", commit, "url = "+library.Dir+"\nupdate = none")
	fetched(t, fromGit(url, "", "api"), login).holds(files{"main.py": "main"})
}

func TestGitSubmoduleOnAnotherHost(t *testing.T) {
	shop, library := origintest.NewRepository(t), origintest.NewRepository(t)
	var visits atomic.Int32
	public := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("the other host got the authorization %q", got)
		}
		r.SetBasicAuth(origintest.User, origintest.Password)
		library.Handler().ServeHTTP(w, r)
	}))
	defer public.Close()
	source := strings.Replace(serve(t, shop.Handler()), "127.0.0.1", "localhost", 1)
	// The second submodule needs the credentials again.
	own := shop.Commit(files{"own.py": "own"})
	shop.Commit(files{
		"api/main.py": "main",
		".gitmodules": fmt.Sprintf("[submodule \"a\"]\npath = api/a\nurl = %s\n[submodule \"b\"]\npath = api/b\nurl = ./\n", public.URL+origintest.RepositoryPath),
	})
	shop.Git("update-index", "--add", "--cacheinfo", "160000,"+library.Commit(files{"library.py": "library"})+",api/a")
	shop.Git("update-index", "--add", "--cacheinfo", "160000,"+own+",api/b")
	shop.Git("commit", "--message=Link")
	task, other := fromGit(source+origintest.RepositoryPath, "", "api"), public.Listener.Addr().String()
	secret := files{
		"username": origintest.User, "password": origintest.Password,
		"ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public.Certificate().Raw})),
	}

	fetched(t, within(task, hostOf(source)), secret).fails(api.ReasonPolicyViolation, other)
	if got := visits.Load(); got != 0 {
		t.Errorf("a host that is not allowed got %d requests", got)
	}
	want := files{"main.py": "main", "a/library.py": "library", "b/own.py": "own"}
	fetched(t, within(task, hostOf(source), other), secret).holds(want)
	fetched(t, task, secret).holds(want)
}

func TestGitLFS(t *testing.T) {
	oid := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
	pointer := func(content string) string {
		return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid(content), len(content))
	}
	objects := files{oid("weights"): "weights", oid("damaged"): "DAMAGED"}
	// As on a forge, the content is on another server, which must not get the credentials.
	var downloads atomic.Int32
	storage := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		if got := r.Header.Get("Authorization"); got != "Signed" {
			t.Errorf("the storage got the authorization %q", got)
		}
		_, _ = io.WriteString(w, objects[strings.TrimPrefix(r.URL.Path, "/")]) // The client checks what arrives.
	}))
	repository, forge := origintest.NewRepository(t), http.NewServeMux()
	forge.Handle("/", repository.Handler())
	forge.Handle("POST "+origintest.RepositoryPath+".git/info/lfs/objects/batch", origintest.Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch struct {
			Operation string           `json:"operation"`
			Objects   []map[string]any `json:"objects"`
		}
		if err := json.NewDecoder(r.Body).Decode(&batch); err != nil || batch.Operation != "download" || r.Header.Get("Accept") != "application/vnd.git-lfs+json" {
			t.Errorf("got the request %+v, %v", batch, err)
		}
		for _, object := range batch.Objects {
			if id := fmt.Sprint(object["oid"]); objects[id] != "" {
				object["actions"] = map[string]any{"download": map[string]any{"href": storage + "/" + id, "header": files{"Authorization": "Signed"}}}
			}
		}
		_ = json.NewEncoder(w).Encode(batch) // Likewise.
	})))
	origin := serve(t, forge)
	url := origin + origintest.RepositoryPath

	repository.Commit(files{"api/main.py": "main", "api/model.bin": pointer("weights"), "api/copy.bin": pointer("weights"), "film.mp4": pointer("absent")})
	task, whole := fromGit(url, "", "api"), files{"main.py": "main", "model.bin": "weights", "copy.bin": "weights"}
	fetched(t, within(task, hostOf(origin)), login).fails(api.ReasonPolicyViolation, fmt.Sprintf(`policy "strict": the source leads to the host %q`, hostOf(storage)))
	if got := downloads.Load(); got != 0 {
		t.Errorf("the storage, which the Policy does not list, got %d requests", got)
	}
	fetched(t, within(task, hostOf(origin), hostOf(storage)), login).holds(whole)
	fetched(t, task, login).holds(whole)
	fetched(t, fromGit(url, "", ""), login).fails(api.ReasonFetchFailed, "download film.mp4 from Git LFS: the server does not have it")
	repository.Commit(files{"api/copy.bin": pointer("damaged")})
	fetched(t, fromGit(url, "", "api"), login).fails(api.ReasonFetchFailed, "checksum")
	repository.Commit(files{".lfsconfig": "[lfs]\nfetchexclude = *.mp4, api/copy.bin\n"})
	fetched(t, fromGit(url, "", "api"), login).holds(files{"main.py": "main", "model.bin": "weights", "copy.bin": pointer("damaged")})
}
