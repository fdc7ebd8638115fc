package check

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

const (
	// probeName begins the names of what is sent by dry run.
	probeName = "simmer-check"
	notCalled = "The API server does not call the webhook here. Simmer must be installed, for this namespace if it is for named ones, " +
		"and both webhook configurations named simmer must be as the chart makes them."
)

// The API server says which webhook it called only in its messages.
var (
	callFailed = regexp.MustCompile(`failed calling webhook "([^"]+)"`)
	ownDenial  = regexp.MustCompile(`admission webhook "[^"]+\.simmer\.dev" denied`)
)

// probeNamespaces returns the namespaces in which to try the webhook.
func (c *cluster) probeNamespaces() []string {
	if c.AllNamespaces {
		if len(c.watchedNamespaces()) > 0 {
			return c.watchedNamespaces()
		}
		// The checks of pools report the error.
		if inUse, _ := c.inUse(); len(inUse) > 0 {
			return inUse
		}
	}
	return []string{c.Namespace}
}

// checkValidation works for a tenant who may write Functions and nothing else.
func (c *cluster) checkValidation(ctx context.Context) ([]Finding, error) {
	return each(c.probeNamespaces(), func(namespace string) ([]Finding, error) {
		if err := c.mayCreate(ctx, namespace, v1alpha1.GroupVersion.Group, "functions"); err != nil {
			return nil, err
		}
		// The schema lets this file's name pass, so only the webhook can refuse it.
		err := c.Client.Create(ctx, &v1alpha1.Function{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: probeName + "-"},
			Spec:       v1alpha1.FunctionSpec{Environment: probeName, Source: v1alpha1.Source{Files: map[string]string{"../outside": "x"}}},
		}, client.DryRunAll)
		finding := Finding{Status: Failed, Object: "namespace/" + namespace}
		switch {
		case err == nil:
			finding.Problem, finding.Remedy = "admits a Function that the webhook would refuse", notCalled
		case ownDenial.MatchString(err.Error()) && apierrors.IsServiceUnavailable(err):
			finding.Problem, finding.Remedy = err.Error(), "Read the webhook's log. Both webhook configurations named simmer must be as the chart makes them."
		case ownDenial.MatchString(err.Error()), terminating(err):
			return nil, nil
		case callFailed.MatchString(err.Error()):
			finding.Problem, finding.Remedy = err.Error(), c.callRemedy(err)
		case refused(err):
			return nil, skipError("something else refused the trial Function first: " + err.Error())
		default:
			return nil, err
		}
		return []Finding{finding}, nil
	})
}

// checkInjection sends each pool's next pod through all of admission, quotas and
// policies included. Where there is no pool, a made-up one stands in.
func (c *cluster) checkInjection(ctx context.Context) ([]Finding, error) {
	pools, listErr := c.pools()
	pools = slices.Clone(pools)
	for _, namespace := range c.probeNamespaces() {
		if !slices.ContainsFunc(pools, func(d *appsv1.Deployment) bool { return d.Namespace == namespace }) {
			pools = append(pools, pool.New(metav1.ObjectMeta{Namespace: namespace, Name: probeName},
				pool.Options{Marks: pool.Marks{Environment: probeName, Runtime: api.RuntimeExec}, Image: probeName}))
		}
	}
	findings, err := each(pools, func(d *appsv1.Deployment) ([]Finding, error) { return c.tryPod(ctx, d) })
	return findings, worstError(err, listErr)
}

func (c *cluster) tryPod(ctx context.Context, d *appsv1.Deployment) ([]Finding, error) {
	if err := c.mayCreate(ctx, d.Namespace, corev1.GroupName, "pods"); err != nil {
		return nil, err
	}
	template := d.Spec.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, GenerateName: probeName + "-", Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	err := c.Client.Create(ctx, pod, client.DryRunAll)

	finding, madeUp := found(Failed, "deployment", d, "", ""), d.ResourceVersion == ""
	if madeUp {
		finding = Finding{Status: Failed, Object: "namespace/" + d.Namespace}
	}
	switch {
	case err == nil && pool.HasFetcher(pod):
		return c.staleFetchers(d, pod)
	case err == nil && template.Labels[api.LabelEnvironment] == "":
		finding.Problem = "has the label " + api.LabelEnvironment + ", which the webhook has not carried into its template"
		finding.Remedy = "Once the webhook serves this namespace, remove the label and add it again."
	case err == nil:
		finding.Problem, finding.Remedy = "a new pod is admitted without a fetcher", notCalled
	case callFailed.MatchString(err.Error()):
		finding.Problem, finding.Remedy = err.Error(), c.callRemedy(err)
	case terminating(err):
		return nil, nil
	case !refused(err):
		return nil, err
	case madeUp:
		return nil, skipError(fmt.Sprintf("%s has no pool to try, and refuses a made-up pod: %v", d.Namespace, err))
	default:
		finding.Problem = "a new pod is refused: " + err.Error()
		finding.Remedy = "Change the template, or the quota or policy that the message names. 'simmer inject' shows the pod with its sidecar."
	}
	return []Finding{finding}, nil
}

// staleFetchers compares a pool's spare pods with one that was just admitted.
func (c *cluster) staleFetchers(d *appsv1.Deployment, admitted *corev1.Pod) ([]Finding, error) {
	pods, _ := c.pods() // checkFetchers reports the error
	for _, pod := range pods {
		if selects(d, pod) && !pool.IsClaimed(pod) && pool.HasFetcher(pod) && fetcherImage(pod) != fetcherImage(admitted) {
			return []Finding{found(Warning, "deployment", d,
				fmt.Sprintf("has spare pods with the fetcher %s, and new ones get %s", fetcherImage(pod), fetcherImage(admitted)), restart(d))}, nil
		}
	}
	return nil, nil
}

func fetcherImage(pod *corev1.Pod) string {
	for _, container := range pod.Spec.InitContainers {
		if container.Name == api.FetcherName {
			return container.Image
		}
	}
	return ""
}

// terminating reports whether the namespace is being deleted, and so has no more use for the webhook.
func terminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// refused reports whether the API server looked at an object and said no.
func refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.Status().Code/100 == 4 && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
}

// callRemedy says what to do when the API server could not call a webhook.
func (c *cluster) callRemedy(err error) string {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
	}
	switch name := callFailed.FindStringSubmatch(err.Error())[1]; {
	case !strings.HasSuffix(name, ".simmer.dev"):
		return fmt.Sprintf("The webhook %s is not Simmer's. Mend it, or have it leave this namespace alone.", name)
	case says("x509", "tls:"):
		return "The API server does not accept the webhook's certificate. The check named certificates says why."
	case says("deadline exceeded", "i/o timeout", "handshake timeout", "Client.Timeout", "Address is not allowed"):
		return "Unless a replica's node has just been lost, let the API server reach the webhook's pods on the chart's webhook.port, through any firewall and NetworkPolicy. If it can reach only nodes, set webhook.hostNetwork."
	}
	return fmt.Sprintf("See whether a replica is Ready, with 'kubectl get pods -n %s -l app.kubernetes.io/component=webhook'.", c.SystemNamespace)
}
