//go:build e2e && soak

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/blobs"
	"simmer.dev/simmer/test/internal/harness"
)

// It deletes every Function on the cluster, and all of Simmer but the contents of its volume.
func TestSoakInstallIsRestoredOnItsOldVolume(t *testing.T) {
	admin := harness.New(t)
	values := saveValues(t, admin)
	t.Cleanup(func() { installSimmer(admin, values) })
	u := cliUser{harness.New(t), t}
	saved := u.backUpAShop()
	u.Simmer("fn", "create", "forgotten", "--env=python", "--code", u.folder(harness.Files{"main.py": listingCode, "data": aboveInline()}))
	forgotten := getFunction(u.Harness, "forgotten").Spec.Source.Upload.SHA256
	volume := u.Kubectl("get", "persistentvolume", "simmer-store", "--output=jsonpath={.spec.local.path}")

	uninstallSimmer(u.Harness, "--all-namespaces")
	u.Simmer("uninstall", "--delete-data")
	u.sees(u.Kubectl("get", "controllerrevisions", "--selector", api.LabelFunction, "--output=name"), "^$")
	u.loseNamespace()
	u.Kubectl("patch", "persistentvolume/simmer-store", "--type=merge", `--patch={"spec":{"claimRef":null}}`)
	installSimmer(u.Harness, values, "store.gracePeriod=1m")

	// The store runs for 29 days before the Functions are applied, and one upload has had two more.
	var marks []string
	u.Eventually("the store has found the three uploads unnamed", func() (err error) {
		marks, err = filepath.Glob(filepath.Join(volume, "store", "unused", u.Namespace, strings.Repeat("?", len(forgotten))))
		if len(marks) != 3 {
			return errors.Join(errors.New("it has marked "+strings.Join(marks, ", ")), err)
		}
		return nil
	})
	age := func(mark string, days int) { u.Must(os.Chtimes(mark, time.Time{}, time.Now().AddDate(0, 0, -days))) }
	for _, mark := range marks {
		age(mark, 29)
	}
	age(filepath.Join(filepath.Dir(marks[0]), forgotten), 31)
	u.Eventually("the store logs the deletion of that one", func() error {
		log := u.Kubectl("logs", "--namespace", harness.SystemNamespace, "deployment/simmer-store")
		for line := range strings.Lines(log) {
			if holdsAll(line, []string{"Deleted a blob", u.Namespace, blobs.DigestPrefix + forgotten, "store.retention"}) == nil {
				return nil
			}
		}
		return errors.New(log)
	})

	u.Kubectl("apply", "--server-side", "--filename", saved.rest, "--filename", saved.routes, "--filename", saved.history)
	u.findsTheShopWhole()
}
