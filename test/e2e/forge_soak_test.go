//go:build e2e && soak

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakGitSourceBringsSubmodulesAndLargeFilesFromGitea(t *testing.T) {
	h := harness.New(t)
	h.Create(h.NewPool("python", harness.Python, 1))
	h.Kubectl("create", "secret", "generic", "login", "--from-literal=username="+origintest.User, "--from-literal=password="+origintest.Password)
	forge := startGitea(t, h)
	remote := func(name string) string {
		return fmt.Sprintf("http://%s:%s@%s/%[1]s/%[4]s.git", origintest.User, origintest.Password, forge, name)
	}
	withLFS := func(name string) *origintest.Repository {
		repository := origintest.NewRepository(t)
		repository.Git("remote", "add", "origin", remote(name))
		repository.Commit(nil)
		repository.Git("push", "origin", "main") // This makes the repository, which LFS would not.
		repository.Git("lfs", "install", "--local")
		repository.Git("lfs", "track", "*.bin")
		return repository
	}
	model, table := aboveInline(), aboveInline()

	library := withLFS("library")
	library.Commit(origintest.Files{"digest.py": `import hashlib, pathlib

def of(name):
    return hashlib.sha256((pathlib.Path(__file__).parent / name).read_bytes()).hexdigest()
`, "table.bin": table})
	library.Git("push", "origin", "main")
	shop := withLFS("shop")
	shop.Git("submodule", "add", "../library.git", "library")
	shop.Commit(origintest.Files{"model.bin": model, "main.py": `from library import digest

def main():
    return digest.of("../model.bin") + " " + digest.of("table.bin")
`})
	shop.Git("push", "origin", "main")
	mustHold(t, shop.Git("show", "HEAD:model.bin")+library.Git("show", "HEAD:table.bin"),
		fmt.Sprintf("oid sha256:%x", sha256.Sum256([]byte(model))), fmt.Sprintf("oid sha256:%x", sha256.Sum256([]byte(table))))

	createFrom(h, "shop", "--git", fmt.Sprintf("http://%s/%s/shop", forge, origintest.User), "--source-secret", "login")
	wantAnswers(t, h, map[string]string{"shop": fmt.Sprintf("%x %x", sha256.Sum256([]byte(model)), sha256.Sum256([]byte(table)))})
}

const giteaSettings = `[server]
HTTP_ADDR = %s
HTTP_PORT = 13000
ROOT_URL = http://%[1]s:13000/
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[repository]
ENABLE_PUSH_CREATE_USER = true
FORCE_PRIVATE = true
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`

// startGitea returns the address of a forge on which origintest.User's first push makes a private repository.
func startGitea(t *testing.T, h *harness.Harness) string {
	// Gitea does not run as root, and another user can enter neither the tools' folder nor a test's.
	const nobody = 65534
	dir, err := os.MkdirTemp("", "gitea") //nolint:usetesting // See above.
	h.Must(err)
	t.Cleanup(func() { h.Must(os.RemoveAll(dir)) })
	program, err := exec.LookPath("gitea")
	h.Must(err)
	h.Run("cp", program, dir)
	origintest.Write(t, dir, origintest.Files{"custom/conf/app.ini": fmt.Sprintf(giteaSettings, h.NodeAddress())})
	h.Run("chown", "--recursive", fmt.Sprint(nobody), dir)
	gitea := func(args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(dir, "gitea"), args...)
		command.Dir, command.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return command
	}

	h.StartCommand(gitea("web")).Await("Starting new Web server")
	output, err := gitea("admin", "user", "create", "--username", origintest.User, "--password", origintest.Password,
		"--email", "test@example.com", "--must-change-password=false").CombinedOutput()
	if err != nil {
		t.Fatalf("create Gitea's user: %v\n%s", err, output)
	}
	return net.JoinHostPort(h.NodeAddress(), "13000")
}
