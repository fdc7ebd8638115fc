//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

func TestNamespaceIsRestoredFromAnExport(t *testing.T) {
	t.Parallel()
	u := cliUser{harness.New(t), t}
	saved := u.backUpAShop()
	u.loseNamespace()

	// The worst order: all that belongs to a Function comes before it.
	u.Kubectl("apply", "--filename", saved.history)
	u.Kubectl("apply", "--filename", saved.routes)
	u.AwaitReason(u.NewRoute("shop"), api.ReasonFunctionNotFound)
	u.Kubectl("apply", "--filename", saved.rest)
	u.findsTheShopWhole()

	u.Kubectl("delete", "functions.simmer.dev", "shop")
	u.awaitGone(u.NewRoute("shop"))
}

func TestRouteThatNowLeadsElsewhereOutlivesItsFunction(t *testing.T) {
	t.Parallel()
	u := cliUser{harness.New(t), t}
	for _, name := range []string{"cli", "kubectl", "orphan", "plain"} {
		u.Simmer("fn", "create", name, "--env=none", "--code", u.returning("1"), "--route", u.Path(name), "--wait=false")
	}
	u.awaitNoOwners("routes.simmer.dev")
	for _, name := range []string{"cli", "kubectl"} {
		u.Kubectl("patch", "routes.simmer.dev", name, "--type=merge", `--patch={"spec":{"function":"next"}}`)
	}
	u.Kubectl("annotate", "routes.simmer.dev", "kubectl", "team=shop")

	deleted, err := u.Try("simmer", "fn", "delete", "cli")
	u.Must(err)
	u.sees(deleted.Stderr, "route cli is kept")
	u.Kubectl("delete", "functions.simmer.dev", "kubectl")
	u.Kubectl("delete", "functions.simmer.dev", "orphan", "--cascade=orphan")
	u.Kubectl("delete", "functions.simmer.dev", "plain")
	u.awaitGone(u.NewRoute("plain"))
	u.Eventually("the other routes stand alone", func() error {
		const want = `cli kubectl{"team":"shop"} orphan `
		if got := u.Kubectl("get", "routes.simmer.dev", "--output=jsonpath={range .items[*]}{.metadata.name}{.metadata.annotations} {end}"); got != want {
			return fmt.Errorf("there are %q, want %q", got, want)
		}
		return nil
	})
}

// A backup is the files that kubectl exported.
type backup struct{ history, routes, rest string }

// backUpAShop exports a function that has had inline code, an upload and then another, with its route and a trigger.
func (u cliUser) backUpAShop() backup {
	u.Pool("python", harness.Python, 2)
	u.Simmer("fn", "create", "shop", "--env=python", "--code", u.returning(`"inline"`), "--route", u.Path("shop"))
	for _, name := range []string{"first", "second"} {
		u.Simmer("fn", "update", "shop", "--code", u.folder(harness.Files{"main.py": listingCode, name: aboveInline()}))
	}
	u.Simmer("trigger", "create", "yearly", "--function=shop", "--schedule=@yearly")
	u.awaitNoOwners("routes.simmer.dev,controllerrevisions")
	export := func(args ...string) string {
		return u.file("export.yaml", u.Kubectl(append([]string{"get", "--output=yaml"}, args...)...))
	}
	return backup{
		history: export("controllerrevisions", "--selector", api.LabelFunction),
		routes:  export("routes.simmer.dev"),
		rest:    export("deployments,functions.simmer.dev,triggers.simmer.dev"),
	}
}

func (u cliUser) awaitNoOwners(kinds string) {
	u.Eventually("poolctl has taken over from the garbage collector", func() error {
		if owners := u.Kubectl("get", kinds, "--output=jsonpath={.items[*].metadata.ownerReferences}"); owners != "" {
			return errors.New(owners)
		}
		return nil
	})
}

// loseNamespace replaces the test's namespace with an empty one.
func (u cliUser) loseNamespace() {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.Namespace}}
	u.Must(u.Refresh(namespace))
	labels := namespace.Labels
	u.Delete(namespace)
	u.awaitGone(namespace)
	u.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.Namespace, Labels: labels}})
}

func (u cliUser) awaitGone(object client.Object) {
	u.Eventually(fmt.Sprintf("%T %s is gone", object, object.GetName()), func() error {
		if err := u.Refresh(object); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

func (u cliUser) findsTheShopWhole() {
	u.status("shop", api.ReasonReady)
	u.AwaitReason(u.NewRoute("shop"), api.ReasonReady)
	u.sees(u.Get(u.Path("shop")), "^second:614400$")
	whole := regexp.MustCompile(`^1 .* inline\n2 .* upload\S*\n3 +\S+ +serving,latest .* upload\S*\n$`)
	u.Eventually("the history is as it was", func() error {
		if history := u.Simmer("fn", "history", "shop", "--output=wide"); !whole.MatchString(history[strings.Index(history, "\n")+1:]) {
			return errors.New(history)
		}
		return nil
	})
	u.Simmer("fn", "rollback", "shop")
	u.sees(u.Get(u.Path("shop")), "^first:614400$")
	u.Simmer("fn", "rollback", "shop", "--to=1")
	u.sees(u.Get(u.Path("shop")), "^inline$")
	u.Simmer("trigger", "fire", "yearly")
}
