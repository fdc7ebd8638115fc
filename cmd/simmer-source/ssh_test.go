package main

import (
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/origintest"
)

func TestGitOverSSHChecksBothKeys(t *testing.T) {
	t.Setenv("SSH_KNOWN_HOSTS", "")
	repository := origintest.NewRepository(t)
	repository.Commit(files{"main.py": "code"})
	remote := repository.ServeSSH("127.0.0.1")
	task := fromGit(remote.URL, "", "")

	for _, key := range []string{remote.PrivateKey, strings.ReplaceAll(remote.PrivateKey, "\n", "\r\n")} {
		fetched(t, task, files{"ssh-privatekey": key, "known_hosts": remote.KnownHosts}).holds(files{"main.py": "code"})
	}
	fetched(t, task, files{"ssh-privatekey": remote.PrivateKey, "known_hosts": remote.OtherHost}).fails(api.ReasonFetchFailed, "key mismatch")
	fetched(t, task, files{"ssh-privatekey": remote.PrivateKey}).fails(api.ReasonFetchFailed, "known_hosts")
}
