package workload

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/runtimes/exec/program"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newWorkload takes the fields of a container and the ports of a Service, in YAML. A nil image cannot be read.
func newWorkload(t *testing.T, container, servicePorts string, image *Image) Workload {
	t.Helper()
	w := Workload{Namespace: "team", Template: &corev1.PodTemplateSpec{}, Services: make([]corev1.Service, 1)}
	must(t, yaml.UnmarshalStrict([]byte(`containers: [{name: runtime, image: app, `+container+`}, {name: proxy, ports: [{name: tls, containerPort: 4180}]}]`), &w.Template.Spec))
	must(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: front}, spec: {ports: [`+servicePorts+`]}}`), &w.Services[0]))
	w.ReadImage = func(context.Context, string, *corev1.PodSpec, string) (Image, error) {
		if image == nil {
			return Image{}, errors.New("no route to host")
		}
		return *image, nil
	}
	return w
}

func specOf(t *testing.T, w Workload) (Server, *v1alpha1.FunctionSpec) {
	t.Helper()
	server, err := Resolve(t.Context(), w)
	must(t, err)
	spec := &v1alpha1.FunctionSpec{}
	server.ApplyTo(spec)
	return server, spec
}

func TestServerGetsTheArgumentsThatTheKubeletGaveIt(t *testing.T) {
	image := &Image{Entrypoint: []string{"init", "--"}, Cmd: []string{"sh", "-c", `echo $$ $(NAME) ${PORT}`}}
	for container, want := range map[string][]string{
		`command: [serve], args: [-v]`: {"serve", "-v"},
		`command: [serve]`:             {"serve"},
		`args: [serve, "$(NAME)"]`:     {"init", "--", "serve", "Ada"},
		``:                             {"init", "--", "sh", "-c", `echo $$ $(NAME) ${PORT}`},
		`command: [serve, "$PORT", "${PORT}", "$(PORT)", "$$(NAME)", "$$PORT", "$(date $PORT)"]`: {"serve", "$PORT", "${PORT}", "80", "$(NAME)", "$PORT", "$(date $PORT)"},
	} {
		_, spec := specOf(t, newWorkload(t, strings.TrimPrefix(container+", tty: false", ", "), "{port: 80}", image))
		if diff := cmp.Diff(want, program.ExpandArgs(spec.Command, []string{"NAME=Ada", "PORT=80"})); diff != "" {
			t.Errorf("%s: -want +got:\n%s", container, diff)
		}
	}
	for _, image := range []*Image{nil, {}} {
		if _, err := Resolve(t.Context(), newWorkload(t, "args: []", "{port: 80}", image)); !errors.Is(err, ErrNoCommand) {
			t.Errorf("with the image %v, got %v", image, err)
		}
	}
}

func TestPortGoesByTheBestEvidence(t *testing.T) {
	for name, test := range map[string]struct {
		container, service string
		image              *Image
		want               int32
		wantErr            string
	}{
		"service's port":       {service: "{port: 80}, {port: 53, protocol: UDP}", want: 80},
		"service's target":     {container: "ports: [{containerPort: 1}]", service: "{port: 80, targetPort: 3000}", want: 3000},
		"named target":         {container: "ports: [{containerPort: 1}, {name: app, containerPort: 3000}]", service: "{port: 80, targetPort: app}", want: 3000},
		"target in a sidecar":  {container: "ports: [{containerPort: 3000}]", service: "{port: 80, targetPort: 4180}, {port: 443, targetPort: tls}", want: 3000},
		"named for HTTP":       {container: "ports: [{name: admin, containerPort: 1}, {name: http, containerPort: 3000}]", want: 3000},
		"not that for metrics": {container: "ports: [{name: metrics, containerPort: 1}], readinessProbe: {httpGet: {port: 3000}}", want: 3000},
		"variable":             {container: "env: [{name: PORT, value: '3000'}]", want: 3000},
		"image":                {image: &Image{Ports: []int32{3000}, Env: []string{"PORT=3000"}}, want: 3000},
		"two ports":            {container: "ports: [{containerPort: 1}, {containerPort: 2}]", wantErr: "1 (the container's ports) or 2"},
		"probe or variable":    {container: "env: [{name: PORT, value: '1'}], livenessProbe: {tcpSocket: {port: 2}}", wantErr: "2 (the container's probe) or 1 (the variable PORT)"},
		"TLS ends in front":    {service: "{name: https, port: 443, targetPort: 3000}", want: 3000},
		"named for gRPC":       {container: "ports: [{name: grpc, containerPort: 1}]", service: "{port: 1}", wantErr: "port 1 is for grpc"},
		"probed with TLS":      {container: "readinessProbe: {httpGet: {port: 1, scheme: HTTPS}}", service: "{port: 1}", wantErr: "port 1 is for HTTPS"},
		"HTTP/2":               {service: "{port: 1, appProtocol: kubernetes.io/h2c}", wantErr: "not plain HTTP, by the Service front"},
		"no evidence":          {image: &Image{}, wantErr: "neither the container nor its image"},
		"no registry":          {wantErr: "no route to host"},
	} {
		server, err := Resolve(t.Context(), newWorkload(t, "command: [serve], "+test.container, test.service, test.image))
		if server.Port != test.want || errors.Is(err, ErrNoPort) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
			t.Errorf("%s: got %d and %v", name, server.Port, err)
		}
	}
}

func TestSimmerLeavesThePodItsPorts(t *testing.T) {
	for container, want := range map[string][2]int32{
		"ports: [{containerPort: 80}]":                                         {0, 0},
		"ports: [{name: http, containerPort: 8888}, {containerPort: 8889}]":    {8890, 0},
		"ports: [{containerPort: 7842}]":                                       {0, 7843},
		"ports: [{containerPort: 80}], livenessProbe: {httpGet: {port: 8888}}": {8889, 0},
	} {
		if server, _ := specOf(t, newWorkload(t, "command: [serve], "+container, "", nil)); [2]int32{server.LoaderPort, server.FetcherPort} != want {
			t.Errorf("%s: the loader has %d and the fetcher %d, want %v", container, server.LoaderPort, server.FetcherPort, want)
		}
	}
}

func TestVariablePortThatMeansSomethingElseIsKept(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "team", Name: "db"}
	cluster := fake.NewFakeClient(
		&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"PORT": []byte("5432")}},
		&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"PORT": "80"}})
	const fromSecret = "{name: ORIGINAL_PORT, valueFrom: {secretKeyRef: {name: db, key: PORT}}}"
	for variables, want := range map[string]string{
		"env: [{name: PORT, value: '80'}]":                                      "",
		"env: [{name: PORT, value: '5432'}]":                                    "{name: ORIGINAL_PORT, value: '5432'}",
		"env: [{name: PORT, valueFrom: {secretKeyRef: {name: db, key: PORT}}}]": fromSecret,
		"envFrom: [{configMapRef: {name: db}}, {secretRef: {name: db}}]":        fromSecret,
		"envFrom: [{secretRef: {name: db}}, {configMapRef: {name: db}}]":        "",
		"envFrom: [{secretRef: {name: db}, prefix: DB_}]":                       "",
	} {
		w := newWorkload(t, `command: [serve, "--db=$(PORT)"], `+variables, "{port: 80}", nil)
		w.Cluster = cluster
		_, spec := specOf(t, w)
		wantSpec := &v1alpha1.FunctionSpec{Command: []string{"serve", "--db=$(PORT)"}}
		must(t, yaml.Unmarshal([]byte("[{name: PORT, value: '80'}, "+want+"]"), &wantSpec.Env))
		if want != "" {
			wantSpec.Command = []string{"env", "PORT=$(ORIGINAL_PORT)", "serve", "--db=$(ORIGINAL_PORT)"}
		}
		if diff := cmp.Diff(wantSpec, spec); diff != "" {
			t.Errorf("%s: -want +got:\n%s", variables, diff)
		}

		w.Recall(spec)
		again, _ := specOf(t, w)
		again.ApplyTo(spec)
		if diff := cmp.Diff(wantSpec, spec); diff != "" {
			t.Errorf("%s: a second time changed it:\n%s", variables, diff)
		}
	}

	server, _ := specOf(t, newWorkload(t, "command: [serve], envFrom: [{secretRef: {name: db}}]", "{port: 80}", nil))
	if !slices.Equal(server.Caveats, []string{"the server gets PORT=80, even if it has another value in the Secret db"}) {
		t.Errorf("with no cluster, got the caveats %q", server.Caveats)
	}
}

func TestSlowStarterGetsTheTimeThatItsProbeAllowed(t *testing.T) {
	_, spec := specOf(t, newWorkload(t, "command: [serve], startupProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 20, failureThreshold: 28}", "", nil))
	if spec.LoadTimeout == nil || spec.LoadTimeout.Duration != 5*time.Minute {
		t.Errorf("got the loadTimeout %v, want 5m", spec.LoadTimeout)
	}
}
