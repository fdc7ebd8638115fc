package migrate

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

func (c *converter) timeTrigger(d *document) {
	spec := d.spec
	// Fission sends one tick after another, and forgets those that it was down for.
	times := &v1alpha1.ScheduleTrigger{Cron: strings.TrimSpace(spec.text("cron")), Overlap: v1alpha1.OverlapQueue, Missed: v1alpha1.MissedSkip}
	if zone, ok := strings.CutPrefix(strings.TrimPrefix(times.Cron, "CRON_"), "TZ="); ok {
		times.TimeZone, times.Cron, _ = strings.Cut(zone, " ")
	}
	out := v1alpha1.TriggerSpec{Function: c.soleFunction(d), Schedule: times}
	if method := strings.ToUpper(spec.text("method")); method != http.MethodPost {
		out.Method = method
	}
	if path := rooted(spec.text("subpath")); path != "/" {
		out.Path = path
	}
	if trigger := c.newTrigger(d, out); trigger != nil {
		c.emitCaller(trigger)
	}
}

// watchable holds the kinds that Fission can watch, by their names in lower case.
var watchable = map[string]schema.GroupVersionKind{
	"pod":                   {Version: "v1", Kind: "Pod"},
	"service":               {Version: "v1", Kind: "Service"},
	"replicationcontroller": {Version: "v1", Kind: "ReplicationController"},
	"job":                   {Group: "batch", Version: "v1", Kind: "Job"},
}

func (c *converter) watchTrigger(d *document) {
	spec := d.spec
	name := strings.ToLower(spec.text("type"))
	kind, ok := watchable[name]
	if !ok {
		d.skip("Fission cannot watch the type %q; 'simmer trigger create --watch' takes any kind", name)
	}
	if spec.has("labelselector") {
		spec.report(Changed, "labelselector", "it is left out, since Fission never applies it; watch.labelSelector does apply")
	}
	spec.ignore("labelselector")
	watch := &v1alpha1.WatchTrigger{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	if watched := spec.text("namespace"); watched != d.key.Namespace {
		watch.Namespace = watched
	}
	trigger := c.newTrigger(d, v1alpha1.TriggerSpec{Function: c.soleFunction(d), Watch: watch})
	if trigger == nil {
		return
	}

	// Fission watches with its own rights. A Trigger has only those of an account.
	account := &corev1.ServiceAccount{
		ObjectMeta:                   d.meta(d.key.Namespace, c.takeName("ServiceAccount", d.key.Namespace, trigger.Name+"-watch")),
		AutomountServiceAccountToken: new(false),
	}
	watch.ServiceAccountName = account.Name
	c.emit(account)
	if watch.Namespace == "" {
		c.emitRole(d, account, rbacv1.PolicyRule{APIGroups: []string{kind.Group}, Resources: []string{name + "s"}, Verbs: []string{"list", "watch"}})
	} else {
		// A tenant wrote the trigger, and whoever applies the output may have every right.
		trigger.Spec.Suspend = true
		spec.report(Lost, "namespace", "no right in another namespace is granted, so the Trigger is suspended; let the ServiceAccount %s list and watch %ss in %s, and unset suspend",
			account.Name, name, watch.Namespace)
	}
	c.emitCaller(trigger)
	d.report(Changed, "", "it watches as the ServiceAccount %s, and does not report the objects that exist already as added", account.Name)
}

// emitRole gives an account a right in its own namespace.
func (c *converter) emitRole(d *document, account *corev1.ServiceAccount, rule rbacv1.PolicyRule) {
	c.emit(&rbacv1.Role{ObjectMeta: d.meta(account.Namespace, account.Name), Rules: []rbacv1.PolicyRule{rule}}, &rbacv1.RoleBinding{
		ObjectMeta: d.meta(account.Namespace, account.Name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: account.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	})
}

// newTrigger returns nil if the document is skipped.
func (c *converter) newTrigger(d *document, spec v1alpha1.TriggerSpec) *v1alpha1.Trigger {
	if errs := triggerspec.Validate(&v1alpha1.Trigger{Spec: spec}); len(errs) > 0 {
		d.skip("it cannot be a Trigger: %v", errs.ToAggregate())
	}
	if d.skipped != nil {
		return nil
	}
	trigger := &v1alpha1.Trigger{ObjectMeta: d.meta(d.key.Namespace, c.takeName("Trigger", d.key.Namespace, d.key.Name)), Spec: spec}
	if trigger.Name != d.key.Name {
		d.report(Changed, "", "its Trigger is named %s", trigger.Name)
	}
	d.report(Check, "", "until you delete it, each event runs both Fission's function and Simmer's")
	d.report(Changed, "", "a call that gets a 5xx is repeated, which Fission does not do; retry.maxAttempts: 1 turns that off")
	return trigger
}

// soleFunction returns the function of a trigger that cannot share its calls.
func (c *converter) soleFunction(d *document) string {
	target := readTarget(d.spec.child("functionref"))
	if len(target.weights) > 1 {
		d.spec.report(Lost, "functionref.functionweights", "a Trigger has one function, so %s gets all the calls that went to %s", target.heaviest(), target)
	}
	c.requireFunction(d, target.heaviest())
	return target.heaviest()
}

// requireFunction skips a trigger whose function did not become a Function.
func (c *converter) requireFunction(d *document, name string) {
	key := types.NamespacedName{Namespace: d.key.Namespace, Name: name}
	if !c.functions[key] {
		d.skip("%s", c.whyAbsent(kindFunction, key))
	}
}

func (*converter) canary(d *document) {
	spec := d.spec
	d.skip("it moves the calls of the trigger %s from %s to %s in steps; the Route keeps the weights of the input until you change its targets",
		spec.text("trigger"), spec.text("oldfunction"), spec.text("newfunction"))
}
