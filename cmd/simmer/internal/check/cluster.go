package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	connection "simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// maxRequests bounds how many requests one check has in flight.
const maxRequests = 8

// A cluster holds what several checks read. Each function reads once, when first called.
type cluster struct {
	Options
	components func() ([]component, error)
	// pools returns the Deployments that are pools, and pods those with the pool label.
	pools func() ([]*appsv1.Deployment, error)
	pods  func() ([]*corev1.Pod, error)
}

func newCluster(ctx context.Context, options Options) *cluster {
	c := &cluster{Options: options}
	c.components = sync.OnceValues(func() ([]component, error) { return c.readComponents(ctx) })
	c.pools = sync.OnceValues(func() ([]*appsv1.Deployment, error) {
		all, err := list[*appsv1.Deployment](ctx, c, &appsv1.DeploymentList{})
		return slices.DeleteFunc(all, func(d *appsv1.Deployment) bool { return pool.EnvironmentOf(d) == "" || d.DeletionTimestamp != nil }), err
	})
	c.pods = sync.OnceValues(func() ([]*corev1.Pod, error) {
		all, err := list[*corev1.Pod](ctx, c, &corev1.PodList{}, client.HasLabels{api.LabelEnvironment})
		return slices.DeleteFunc(all, func(pod *corev1.Pod) bool { return !pool.IsLive(pod) }), err
	})
	return c
}

// A component is one of Simmer's Deployments, and what its arguments say.
type component struct {
	*appsv1.Deployment
	name, image string
	// watches lists the only namespaces that it serves, if there are any.
	watches       []string
	servingSecret string
	podNamespace  string // of KRM functions
}

// readComponents finds them by label, so that optional ones need no entry here.
func (c *cluster) readComponents(ctx context.Context) ([]component, error) {
	const labelComponent = "app.kubernetes.io/component"
	var deployments appsv1.DeploymentList
	err := c.Client.List(ctx, &deployments, client.InNamespace(c.SystemNamespace), client.MatchingLabels{"app.kubernetes.io/name": "simmer"})
	if apierrors.IsForbidden(err) {
		return nil, skipError(fmt.Sprintf("you may not list Deployments in %s; an administrator can run this check", c.SystemNamespace))
	} else if err != nil {
		return nil, fmt.Errorf("list Simmer's Deployments: %w", err)
	}
	var components []component
	for i := range deployments.Items {
		d := &deployments.Items[i]
		comp := component{Deployment: d, name: d.Labels[labelComponent]}
		// A policy may have put a sidecar first.
		own := slices.IndexFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == comp.name })
		if own < 0 {
			continue
		}
		container := d.Spec.Template.Spec.Containers[own]
		comp.image = container.Image
		flags := pflag.NewFlagSet(comp.name, pflag.ContinueOnError)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		flags.StringSliceVar(&comp.watches, "watch-namespaces", nil, "")
		flags.StringVar(&comp.servingSecret, "certificate-secret", "", "")
		flags.StringVar(&comp.podNamespace, "pod-namespace", "", "")
		if err := flags.Parse(container.Args); err != nil {
			return nil, fmt.Errorf("read the arguments of %s: %w", d.Name, err)
		}
		components = append(components, comp)
	}
	return components, nil
}

// component returns the one of that name. Its absence is for checkComponents to report.
func (c *cluster) component(name string) (component, error) {
	components, err := c.components()
	if err != nil {
		return component{}, err
	}
	i := slices.IndexFunc(components, func(c component) bool { return c.name == name })
	if i < 0 {
		return component{}, skipError(fmt.Sprintf("there is no %s in %s", name, c.SystemNamespace))
	}
	return components[i], nil
}

func (c component) serves(namespace string) bool {
	return len(c.watches) == 0 || slices.Contains(c.watches, namespace)
}

// watchedNamespaces returns the namespaces that Simmer was installed for. It is empty if it
// serves all of them, or if the user cannot see which.
func (c *cluster) watchedNamespaces() []string {
	poolctl, _ := c.component("poolctl") // the checks of the installation report the error
	return poolctl.watches
}

// list returns the objects of one kind in the namespaces that are examined.
func list[T client.Object](ctx context.Context, c *cluster, kind client.ObjectList, options ...client.ListOption) ([]T, error) {
	var objects []T
	read := func(namespace string) error {
		into := kind.DeepCopyObject().(client.ObjectList)
		if err := c.Client.List(ctx, into, append(slices.Clip(options), client.InNamespace(namespace))...); err != nil {
			return err
		}
		return meta.EachListItem(into, func(object runtime.Object) error {
			objects = append(objects, object.(T))
			return nil
		})
	}
	if !c.AllNamespaces {
		err := read(c.Namespace)
		return objects, err
	}
	err := read(metav1.NamespaceAll)
	// Whoever looks after an installation for named namespaces may have rights in no others.
	if apierrors.IsForbidden(err) && len(c.watchedNamespaces()) > 0 {
		err = nil
		for _, namespace := range c.watchedNamespaces() {
			err = worstError(err, read(namespace))
		}
	}
	return objects, err
}

// each examines the items, a few at a time. It returns the findings in their order, and one of the errors.
func each[T any](items []T, examine func(T) ([]Finding, error)) ([]Finding, error) {
	findings, errs := make([][]Finding, len(items)), make([]error, len(items))
	var running sync.WaitGroup
	slots := make(chan struct{}, maxRequests)
	for i, item := range items {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			findings[i], errs[i] = examine(item)
		})
	}
	running.Wait()
	return slices.Concat(findings...), worstError(errs...)
}

// worstError returns the first error that fails a check, or else the first that skips it.
func worstError(errs ...error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !isSkip(err) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}

// mayCreate returns a skipError unless the user may. A dry run's 403 does not
// tell the want of a permission from a refusal by admission.
func (c *cluster) mayCreate(ctx context.Context, namespace, group, resource string) error {
	allowed, err := connection.May(ctx, c.Client, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Group: group, Resource: resource})
	if err != nil {
		return err
	}
	if !allowed {
		return skipError(fmt.Sprintf("you may not create %s in %s, which a dry run needs", resource, namespace))
	}
	return nil
}
