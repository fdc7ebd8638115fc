package templates

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/krm/internal/wire"
)

// checkPod applies the four rules of Porch's contract, under their numbers.
func checkPod(pod *corev1.Pod) error {
	if pod.Kind != "" && pod.Kind != "Pod" {
		return fmt.Errorf("%s is a %s, not a Pod", keyPod, pod.Kind)
	}
	broken := func(rule int, format string, args ...any) error {
		return fmt.Errorf("%s breaks rule %d: %s", keyPod, rule, fmt.Sprintf(format, args...))
	}
	function := named(pod.Spec.Containers, FunctionContainer)
	if function == nil {
		return broken(1, "it needs a container named %q", FunctionContainer)
	}
	// The wrapper may follow another program, such as an init.
	words := slices.Concat(function.Command, function.Args)
	at := slices.IndexFunc(words, func(word string) bool { return path.Base(word) == "wrapper-server" })
	if len(function.Command) == 0 || at < 0 {
		return broken(2, "the command of the container %q must start wrapper-server, and not through a shell", FunctionContainer)
	}
	var problems []error
	for _, program := range slices.Compact([]string{words[0], words[at]}) {
		if !slices.ContainsFunc(function.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return strings.HasPrefix(program+"/", strings.TrimSuffix(mount.MountPath, "/")+"/")
		}) {
			problems = append(problems, broken(3, "%s must be on a volume, since the function's image replaces the container's", program))
		} else if len(pod.Spec.InitContainers) == 0 && !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir == nil }) {
			problems = append(problems, broken(3, "an init container must copy %s to its volume", program))
		}
	}
	if word, ok := endOfFlags(words[at+1:]); ok {
		problems = append(problems, broken(4, "wrapper-server may be followed only by flags, since the function's entrypoint is appended; remove %q", word))
	}
	return errors.Join(problems...)
}

// endOfFlags returns the word after which the wrapper would not read the runner's flags.
func endOfFlags(words []string) (string, bool) {
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "--" || !strings.HasPrefix(word, "-"):
			return word, true
		case strings.Contains(word, "="):
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
			i++ // the flag's value
		}
	}
	return "", false
}

func checkService(service *corev1.Service) error {
	if service.Kind != "" && service.Kind != "Service" {
		return fmt.Errorf("%s is a %s, not a Service", keyService, service.Kind)
	}
	if !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		target := cmp.Or(port.TargetPort.IntVal, port.Port)
		return cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && (target == wire.WrapperPort || port.TargetPort.StrVal != "")
	}) {
		return fmt.Errorf("%s needs a TCP port that leads to the wrapper's port, %d", keyService, wire.WrapperPort)
	}
	return nil
}
