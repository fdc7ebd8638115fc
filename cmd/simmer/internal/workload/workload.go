// Package workload works out how the server in a pod's container runs as a Function
// with no source: its command, its port, and the ports that are left for Simmer.
package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/pooltemplate"
)

// Concurrency is how many calls one instance of a server takes at once. Behind a
// Service nothing limited that, so it is well above a handler's.
const Concurrency = 100

// The bounds of a Function's loadTimeout that a container's probes may ask for.
const defaultLoadTimeout, maxLoadTimeout = time.Minute, time.Hour

// What a user must say, because the pod does not.
var (
	ErrNoCommand = errors.New("its command is not known")
	ErrNoPort    = errors.New("its port is not known")
)

// A Workload is a pod template whose runtime container runs a server.
type Workload struct {
	Namespace string
	Template  *corev1.PodTemplateSpec
	// Services are those that select its pods.
	Services []corev1.Service
	// Command, as a Function has it, and Port overrule the pod if they are set.
	Command []string
	Port    int32

	// Cluster has the pod's Secrets and ConfigMaps. It is nil if there is none to ask.
	Cluster client.Reader
	// ReadImage is called only if the pod leaves the command or the port to its image.
	ReadImage ImageReader
}

// Recall takes the command and the port from a Function that an earlier Server was applied to, unless they are set.
func (w *Workload) Recall(spec *v1alpha1.FunctionSpec) {
	if len(w.Command) == 0 {
		w.Command = spec.Command
	}
	w.Port = cmp.Or(w.Port, FixedPort(spec))
}

// FixedPort returns the port that a Function's variable PORT gives its server, or zero.
func FixedPort(spec *v1alpha1.FunctionSpec) (port int32) {
	for _, variable := range spec.Env {
		if variable.Name == portVariable {
			port = cmp.Or(port, parsePort(variable.Value))
		}
	}
	return port
}

// A Server is what runs a Workload.
type Server struct {
	command     []string
	env         []v1alpha1.EnvVar
	loadTimeout *metav1.Duration

	// Port is zero if the server listens wherever $PORT says.
	Port int32
	// CommandFrom and PortFrom name the evidence. They are empty for what the user gave.
	CommandFrom, PortFrom string
	// LoaderPort and FetcherPort are zero unless the pod has taken the present ones.
	LoaderPort, FetcherPort int32
	// Caveats say what may keep it from working.
	Caveats []string
}

// ApplyTo makes a Function run the server. The Function keeps its other variables, and a loadTimeout that it has.
func (s *Server) ApplyTo(spec *v1alpha1.FunctionSpec) {
	spec.Command, spec.LoadTimeout = s.command, cmp.Or(spec.LoadTimeout, s.loadTimeout)
	for _, variable := range s.env {
		if at := slices.IndexFunc(spec.Env, func(old v1alpha1.EnvVar) bool { return old.Name == variable.Name }); at >= 0 {
			spec.Env[at] = variable
		} else {
			spec.Env = append(spec.Env, variable)
		}
	}
}

// Resolve returns the server of a workload whose template has a runtime container.
func Resolve(ctx context.Context, w Workload) (Server, error) {
	r := &resolver{Workload: w, container: pooltemplate.RuntimeContainer(w.Template)}
	own, unread := r.ownPort(ctx)
	var (
		s   Server
		err error
	)
	s.command, s.CommandFrom, err = r.command(ctx)
	if err != nil {
		return Server{}, fmt.Errorf("%w: %w", ErrNoCommand, err)
	}
	s.Port, s.PortFrom, err = r.port(ctx, own.text)
	if err != nil {
		return Server{}, fmt.Errorf("%w: %w", ErrNoPort, err)
	}
	if own.text == "" && unread == nil {
		own = literal(r.image.variable(portVariable))
	}
	if s.Port != 0 {
		s.setPort(own, unread)
	}
	s.LoaderPort, s.FetcherPort = r.simmersPorts(s.Port)
	if startup := startupTime(r.container); startup > defaultLoadTimeout {
		s.loadTimeout = &metav1.Duration{Duration: min(startup, maxLoadTimeout)}
	}
	return s, nil
}

// setPort tells the loader where to look, by the variable that the server inherits too.
func (s *Server) setPort(own value, unread error) {
	port := strconv.Itoa(int(s.Port))
	s.env = []v1alpha1.EnvVar{{Name: portVariable, Value: port}}
	switch {
	case unread != nil:
		s.Caveats = append(s.Caveats, fmt.Sprintf("the server gets PORT=%s, even if it has another value in %v", port, unread))
	case own.text == "" || own.text == port:
	case s.CommandFrom == "" && (usesPort(s.command) || slices.Contains(s.command, setOwnPort)):
		// A command that was written for Simmer has seen to it.
	default:
		own.source.Name = ownPortVariable
		s.env = append(s.env, own.source)
		s.command = withOwnPort(s.command)
		s.Caveats = append(s.Caveats, fmt.Sprintf("the container's own variable PORT is not %s, so the command sets it back with env, which the image must have", port))
	}
}

type resolver struct {
	Workload
	container *corev1.Container
	// image is empty until imageRead.
	image     Image
	imageRead bool
}

func (r *resolver) readImage(ctx context.Context) (err error) {
	if r.imageRead {
		return nil
	}
	r.image, err = r.ReadImage(ctx, r.Namespace, &r.Template.Spec, r.container.Image)
	if err != nil {
		return fmt.Errorf("read the image %s from its registry: %w", r.container.Image, err)
	}
	r.imageRead = true
	return nil
}

func probes(container *corev1.Container) []*corev1.Probe {
	all := []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe}
	return slices.DeleteFunc(all, func(probe *corev1.Probe) bool { return probe == nil })
}

// startupTime returns the longest that one of the container's probes allows for a start.
func startupTime(container *corev1.Container) time.Duration {
	var seconds int64
	for _, probe := range probes(container) {
		period, failures := cmp.Or(probe.PeriodSeconds, 10), cmp.Or(probe.FailureThreshold, 3) // Kubernetes's defaults
		seconds = max(seconds, int64(probe.InitialDelaySeconds)+int64(period)*int64(failures))
	}
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second
}
