package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/certs"
)

const (
	// minKubernetes is the chart's kubeVersion.
	minKubernetes = "1.30"
	reinstall     = "Run the install command again, which restores what is missing or changed."
)

// essential are the components without which no function runs.
var essential = []string{"webhook", "poolctl", "router"}

func (c *cluster) checkKubernetes(context.Context) ([]Finding, error) {
	running, err := version.ParseGeneric(c.KubernetesVersion)
	if err != nil {
		return nil, skipError(fmt.Sprintf("the API server gives its version as %q", c.KubernetesVersion))
	}
	if running.AtLeast(version.MustParseGeneric(minKubernetes)) {
		return nil, nil
	}
	return []Finding{{Status: Failed, Problem: "the API server runs " + c.KubernetesVersion,
		Remedy: "Upgrade the cluster. Simmer needs native sidecars, and match conditions on webhooks."}}, nil
}

func (c *cluster) checkDefinitions(context.Context) ([]Finding, error) {
	var findings []Finding
	kinds := c.Client.Scheme().KnownTypes(v1alpha1.GroupVersion)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if _, ok := reflect.New(kinds[kind]).Interface().(client.Object); !ok {
			continue // a list, or options
		}
		_, err := c.Client.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), v1alpha1.GroupVersion.Version)
		if meta.IsNoMatchError(err) {
			findings = append(findings, Finding{Status: Failed, Problem: fmt.Sprintf("the cluster has no kind %s in %s", kind, v1alpha1.GroupVersion),
				Remedy: "Install or upgrade Simmer, or choose another cluster with --context."})
		} else if err != nil {
			return findings, err
		}
	}
	return findings, nil
}

func (c *cluster) checkCertificates(ctx context.Context) ([]Finding, error) {
	webhook, err := c.component("webhook")
	if err != nil {
		return nil, err
	}
	faults, err := certs.Inspect(ctx, c.Client, c.SystemNamespace, webhook.servingSecret, time.Now())
	findings := make([]Finding, len(faults))
	for i, fault := range faults {
		findings[i] = Finding{Status: Failed, Namespace: fault.Namespace, Object: fault.Object, Problem: fault.Problem, Remedy: fault.Remedy}
		if fault.Warning {
			findings[i].Status = Warning
		}
	}
	return findings, err
}

func (c *cluster) checkComponents(context.Context) ([]Finding, error) {
	components, err := c.components()
	if err != nil {
		return nil, err
	}
	if len(components) == 0 {
		return []Finding{{Status: Failed, Object: "namespace/" + c.SystemNamespace, Problem: "has none of Simmer's Deployments",
			Remedy: "Install Simmer, or say where it is with --simmer-namespace."}}, nil
	}
	var findings []Finding
	for _, name := range essential {
		if _, err := c.component(name); err != nil {
			findings = append(findings, Finding{Status: Failed, Namespace: c.SystemNamespace, Object: "deployment/simmer-" + name, Problem: "does not exist", Remedy: reinstall})
		}
	}
	for _, comp := range components {
		desired, ready := ptr.Deref(comp.Spec.Replicas, 1), comp.Status.ReadyReplicas
		status := Warning
		if ready == 0 && (desired > 0 || slices.Contains(essential, comp.name)) {
			status = Failed
		}
		look := fmt.Sprintf("See 'kubectl describe pods -n %s -l app.kubernetes.io/component=%s', and their logs.", comp.Namespace, comp.name)
		switch {
		case desired == 0:
			findings = append(findings, found(status, "deployment", comp, "is scaled to 0", fmt.Sprintf("Raise the chart value %s.replicas.", comp.name)))
		case ready < desired:
			findings = append(findings, found(status, "deployment", comp, fmt.Sprintf("has %d of %d replicas Ready", ready, desired), look))
		case comp.Status.UpdatedReplicas < comp.Status.Replicas:
			// The old replicas hide new ones that never become Ready.
			findings = append(findings, found(Warning, "deployment", comp, "has not finished its rollout", look))
		}
	}
	return findings, nil
}

func (c *cluster) checkVersions(context.Context) ([]Finding, error) {
	poolctl, err := c.component("poolctl")
	if err != nil {
		return nil, err
	}
	components, err := c.components()
	var findings []Finding
	repository, installed := splitImage(poolctl.image)
	for _, comp := range components {
		if other, at := splitImage(comp.image); other == repository && at != installed {
			findings = append(findings, found(Failed, "deployment", comp, fmt.Sprintf("runs %s, and poolctl runs %s", comp.image, poolctl.image), reinstall))
		}
	}
	// A digest, or a build from source, has no number to compare.
	tag, _, _ := strings.Cut(installed, "@")
	server, serverErr := version.ParseSemantic(tag)
	own, ownErr := version.ParseSemantic(c.Version)
	if cmp.Or(serverErr, ownErr) == nil && own.PreRelease() == "" && (server.Major() != own.Major() || server.Minor() != own.Minor()) {
		findings = append(findings, Finding{Status: Warning, Problem: fmt.Sprintf("this program is %s, and the cluster runs %s", own, server),
			Remedy: fmt.Sprintf("Use version %d.%d of simmer.", server.Major(), server.Minor())})
	}
	return findings, err
}

// splitImage returns a reference's repository, and its tag or digest or both.
func splitImage(image string) (repository, at string) {
	name := strings.LastIndex(image, "/") + 1 // a registry's port also follows a colon
	if i := strings.IndexAny(image[name:], ":@"); i >= 0 {
		return image[:name+i], strings.TrimPrefix(image[name+i:], ":")
	}
	return image, ""
}

func (c *cluster) checkNamespaces(ctx context.Context) ([]Finding, error) {
	namespaces := []string{c.Namespace}
	var err error
	if c.AllNamespaces {
		namespaces, err = c.inUse()
	} else if apierrors.IsNotFound(c.Client.Get(ctx, client.ObjectKey{Name: c.Namespace}, &corev1.Namespace{})) {
		return []Finding{{Status: Failed, Object: "namespace/" + c.Namespace, Problem: "does not exist", Remedy: "Name another with --namespace."}}, nil
	}
	components, componentsErr := c.components()
	var findings []Finding
	for _, namespace := range namespaces {
		var blind []string
		for _, comp := range components {
			if !comp.serves(namespace) {
				blind = append(blind, comp.name)
			}
		}
		if len(blind) > 0 {
			findings = append(findings, Finding{Status: Failed, Object: "namespace/" + namespace,
				Problem: "is not among the --watch-namespaces of " + strings.Join(blind, ", "),
				Remedy:  "Add it to the chart value watchNamespaces, or use a namespace that is listed there."})
		}
	}
	return findings, worstError(componentsErr, err)
}

// inUse returns, in order, the namespaces that have a pool or a pool's pod.
func (c *cluster) inUse() ([]string, error) {
	pools, poolsErr := c.pools()
	pods, podsErr := c.pods()
	var namespaces []string
	for _, d := range pools {
		namespaces = append(namespaces, d.Namespace)
	}
	for _, pod := range pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), worstError(poolsErr, podsErr)
}
