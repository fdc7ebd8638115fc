package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/spec/pooltemplate"
	"simmer.dev/simmer/internal/x/prose"
)

// defaultFetcherPort is the chart's default.
const defaultFetcherPort = 7841

// A candidate is a port that may be the server's, with the name that it has there.
type candidate struct {
	number     int32
	name, from string
	// protocol is what may tell the port's protocol.
	protocol string
}

// otherProtocol matches the usual names of a port that does not speak plain HTTP/1.1.
var otherProtocol = regexp.MustCompile(`(?i)\b(https|tls|wss|grpc|h2c)\b`)

// port goes by the best evidence that there is, and fails if that points two ways.
func (r *resolver) port(ctx context.Context, variable string) (number int32, from string, err error) {
	if r.Port != 0 || usesPort(r.Command) {
		return r.Port, "", nil
	}
	ranked := [][]candidate{
		r.targetPorts(),
		declaredPorts(r.container),
		append(probedPorts(r.container), portIn(variable, "the variable PORT")...),
	}
	for _, candidates := range ranked {
		if candidates = likeliest(candidates); len(candidates) > 0 {
			if err := checkHTTP(candidates, slices.Concat(ranked...)); err != nil {
				return 0, "", err
			}
			return only(candidates)
		}
	}
	if err := r.readImage(ctx); err != nil {
		return 0, "", fmt.Errorf("the container declares none, and no Service or probe names one; %w", err)
	}
	candidates := portIn(r.image.variable(portVariable), "the image's variable PORT")
	for _, number := range r.image.Ports {
		candidates = append(candidates, candidate{number: number, from: "the image's EXPOSE"})
	}
	if len(candidates) == 0 {
		return 0, "", errors.New("neither the container nor its image declares one, and no Service or probe names one")
	}
	return only(candidates)
}

// likeliest leaves out the ports for metrics, and all the rest if one is named for HTTP.
func likeliest(candidates []candidate) []candidate {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return strings.Contains(c.name, "metrics") })
	named := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.name != "http" && c.name != "web" })
	if len(named) > 0 {
		return named
	}
	return candidates
}

// checkHTTP fails if the evidence gives each candidate another protocol. Such a server
// would load, since it listens, and then fail every call.
func checkHTTP(candidates, evidence []candidate) (err error) {
	for _, c := range candidates {
		at := slices.IndexFunc(evidence, func(e candidate) bool { return e.number == c.number && otherProtocol.MatchString(e.protocol) })
		if at < 0 {
			return nil
		}
		err = fmt.Errorf("port %d is for %s and not plain HTTP, by %s", c.number, evidence[at].protocol, evidence[at].from)
	}
	return err
}

func only(candidates []candidate) (number int32, from string, err error) {
	var choices []string
	seen := sets.New[int32]()
	for _, c := range candidates {
		if !seen.Has(c.number) {
			choices = append(choices, fmt.Sprintf("%d (%s)", c.number, c.from))
		}
		seen.Insert(c.number)
	}
	if len(choices) > 1 {
		return 0, "", fmt.Errorf("it may be %s", prose.List(choices, "or"))
	}
	return candidates[0].number, candidates[0].from, nil
}

// targetPorts returns where the Services lead, unless that is to another container.
func (r *resolver) targetPorts() (candidates []candidate) {
	for _, service := range r.Services {
		for _, port := range service.Spec.Ports {
			target := cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
			if number := numberOf(r.container, target); isTCP(port.Protocol) && number != 0 && Sidecar(r.Template, target) == "" {
				// A Service's own name for a port is no evidence, since a load balancer may end TLS there.
				candidates = append(candidates, candidate{number, cmp.Or(port.Name, target.StrVal), "the Service " + service.Name, ptr.Deref(port.AppProtocol, "")})
			}
		}
	}
	return candidates
}

// Sidecar names the container, other than the runtime container, that declares a port.
func Sidecar(template *corev1.PodTemplateSpec, port intstr.IntOrString) string {
	runtime := pooltemplate.RuntimeContainer(template)
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		number := numberOf(&container, port)
		if container.Name != runtime.Name && slices.ContainsFunc(declaredPorts(&container), func(c candidate) bool { return c.number == number }) {
			return container.Name
		}
	}
	return ""
}

func declaredPorts(container *corev1.Container) (candidates []candidate) {
	for _, port := range container.Ports {
		if isTCP(port.Protocol) {
			candidates = append(candidates, candidate{port.ContainerPort, port.Name, "the container's ports", port.Name})
		}
	}
	return candidates
}

func probedPorts(container *corev1.Container) (candidates []candidate) {
	for _, probe := range probes(container) {
		var port intstr.IntOrString
		var scheme corev1.URIScheme
		if probe.HTTPGet != nil {
			port, scheme = probe.HTTPGet.Port, probe.HTTPGet.Scheme
		} else if probe.TCPSocket != nil {
			port = probe.TCPSocket.Port
		}
		if number := numberOf(container, port); number != 0 {
			candidates = append(candidates, candidate{number, port.StrVal, "the container's probe", string(scheme)})
		}
	}
	return candidates
}

func portIn(text, from string) []candidate {
	if number := parsePort(text); number != 0 {
		return []candidate{{number: number, from: from}}
	}
	return nil
}

// parsePort returns zero for what is no port.
func parsePort(text string) int32 {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int32(number)
}

// numberOf returns zero for a name that the container does not have.
func numberOf(container *corev1.Container, port intstr.IntOrString) int32 {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return port.IntVal
}

func isTCP(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }

// simmersPorts moves the loader and the fetcher off the ports that the pod is known to use.
func (r *resolver) simmersPorts(server int32) (loader, fetcher int32) {
	known := r.targetPorts()
	for _, container := range slices.Concat(r.Template.Spec.InitContainers, r.Template.Spec.Containers) {
		known = slices.Concat(known, declaredPorts(&container), probedPorts(&container))
	}
	taken := sets.New(server).Insert(r.image.Ports...)
	for _, c := range known {
		taken.Insert(c.number)
	}
	// move returns zero if count ports are free where they are.
	move := func(annotation string, usual, count int32) (moved int32) {
		first := cmp.Or(parsePort(r.Template.Annotations[annotation]), usual)
		for taken.HasAny(first, first+count-1) {
			first++
			moved = first
		}
		taken.Insert(first, first+count-1)
		return moved
	}
	fetcher = move(api.AnnotationFetcherPort, defaultFetcherPort, 2)
	loader = move(api.AnnotationPort, pooltemplate.DefaultRuntimePort, 1)
	return loader, fetcher
}
