package env_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

func claim(f *commandtest.Fixture, function, deployment string) {
	pod := commandtest.InstanceOf(function, function+"-from-"+deployment)
	pod.Annotations = map[string]string{api.AnnotationPool: deployment}
	f.Must(f.Store.Create(f.Context(), pod))
}

func TestReleaseKeepsTheFunctionUntilTheApplicationIsReady(t *testing.T) {
	f := withApplication(t, server())
	f.Run(0, serveWeb)
	claim(f, "web", "web")
	f.Run(0, "env release web --dry-run").Prints(
		"deployment.apps/web released (dry run)", "function.simmer.dev/web deleted (dry run)", "route.simmer.dev/web deleted (dry run)")

	report := f.Report
	f.Report = func(obj client.Object) {
		if deployment, ok := obj.(*appsv1.Deployment); ok {
			deployment.Status.AvailableReplicas = 1
		}
		report(obj)
	}
	ready := commandtest.Stored[v1alpha1.Function](f, "web")
	commandtest.SetReady(ready, api.ReasonReady, "")
	f.Must(f.Store.Update(t.Context(), ready))
	f.Run(clierr.ExitTimeout, "env release web --wait-timeout 1ms").Prints("deployment.apps/web released").Says("1 are available", "again")
	if fn := commandtest.Stored[v1alpha1.Function](f, "web"); fn == nil || fn.Spec.Scaling.MinInstances != 1 || commandtest.Stored[corev1.Pod](f, "web-from-web") == nil {
		t.Fatalf("want the function kept warm, got %+v", fn)
	}

	f.Report = report
	f.Run(0, "env release web").Prints("function.simmer.dev/web deleted", "route.simmer.dev/web deleted")
	wantNoAdoption(f)
	if commandtest.Stored[corev1.Pod](f, "web-from-web") != nil {
		t.Error("a claimed pod is left")
	}
	f.Run(0, "env release web").Prints().Says("is not adopted")
}

func TestReleaseStopsTheFunctionFirstIfTwoMustNotRun(t *testing.T) {
	f := withApplication(t, server(func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }))
	f.Run(0, serveWeb)
	f.Run(0, "env release web").Says("the strategy Recreate").Prints(
		"function.simmer.dev/web deleted", "route.simmer.dev/web deleted", "deployment.apps/web released")
}

func TestReleaseDeletesTheUsersFunctionsOnlyIfAsked(t *testing.T) {
	f := withApplication(t, server())
	f.Run(0, "env adopt web --runtime python --env python --wait=false")
	f.Run(0, commandtest.CreateHello)
	f.Run(clierr.ExitFailure, "env release web").Prints().Says("no pool: hello", "--delete-functions")
	f.Run(clierr.ExitFailure, "env release python").Says("has the Deployment web")
	f.Run(0, "env release web --delete-functions").Prints(
		"function.simmer.dev/hello deleted", "route.simmer.dev/hello deleted", "deployment.apps/web released")
	wantNoAdoption(f)
}

func TestReleaseLeavesFunctionsToAnotherPoolOfTheirEnvironment(t *testing.T) {
	f := withApplication(t, server())
	f.Run(0, createPython+" --wait=false")
	f.Run(0, "env adopt web --runtime python --env python --copy --wait=false")
	f.Run(0, commandtest.CreateHello)
	claim(f, "hello", "web-pool")
	claim(f, "hello", "python")
	f.Run(0, "env release web").Prints("deployment.apps/web-pool deleted")
	if commandtest.Stored[corev1.Pod](f, "hello-from-web-pool") != nil || commandtest.Stored[corev1.Pod](f, "hello-from-python") == nil {
		t.Error("want only the copy's claimed pod deleted")
	}
	f.Run(clierr.ExitFailure, "env release python").Says("was not adopted", "kubectl delete deployment")
}

func TestReleaseOfACopyLeavesTheAdoptionInPlace(t *testing.T) {
	f := withApplication(t, server())
	f.Run(0, serveWeb+" --copy")
	f.Run(0, serveWeb)
	f.Run(0, "env release web-pool").Prints("deployment.apps/web-pool deleted")
	f.Run(0, "env release web --wait=false")
	wantNoAdoption(f)
}

func TestReleaseTellsACopyFromAPoolOfThatName(t *testing.T) {
	f := withApplication(t, server())
	f.Run(0, "env create web-pool --image busybox --runtime exec --wait=false")
	f.Run(clierr.ExitFailure, serveWeb+" --copy").Says("is not a copy")
	f.Run(0, "env release web").Prints().Says("is not adopted")

	// An older CLI did not label its copies.
	f = withApplication(t, server())
	f.Run(0, "env adopt web --copy --wait=false")
	sibling := commandtest.Stored[appsv1.Deployment](f, "web-pool")
	delete(sibling.Labels, pool.LabelAdoptedFrom)
	f.Must(f.Store.Update(t.Context(), sibling))
	f.Run(0, "env release web").Prints("deployment.apps/web-pool deleted")
}

func TestReleaseRemovesARouteThatWasAppliedFromTheManifests(t *testing.T) {
	f := withApplication(t, server())
	f.Run(0, serveWeb+" --copy")
	route := commandtest.Stored[v1alpha1.Route](f, "web")
	route.OwnerReferences = nil
	f.Must(f.Store.Update(t.Context(), route))
	if got := f.Run(0, "env release web"); strings.Contains(got.Stderr, "Warning") {
		t.Error(got.Stderr)
	}
	wantNoAdoption(f)
}
