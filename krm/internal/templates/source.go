package templates

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/krm/internal/images"
)

const readTimeout = 10 * time.Second

// A Source follows the ConfigMap of templates. It has to be polled, since Porch's
// Role does not allow a watch.
type Source struct {
	Client corev1client.CoreV1Interface
	// Namespace and Name are the ConfigMap's. With no name, the built-in templates apply.
	Namespace, Name string
	PodNamespace    string
	Settings        Settings

	state atomic.Pointer[state]
}

type state struct {
	good    *Template
	problem error
}

// Current returns the last good template, and what is wrong with the latest. After
// the first Poll at least one is not nil. It is safe for concurrent use.
func (s *Source) Current() (*Template, error) {
	if now := s.state.Load(); now != nil {
		return now.good, now.problem
	}
	return nil, nil
}

// Poll reads the ConfigMap, and reports a problem the first time that it is seen.
func (s *Source) Poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	good, before := s.Current()
	configMap, latest, problem := s.read(ctx, good)
	if problem != nil {
		s.state.Store(&state{good, fmt.Errorf("the ConfigMap %s/%s: %w", s.Namespace, s.Name, problem)})
		if before == nil || errors.Unwrap(before).Error() != problem.Error() {
			log.FromContext(ctx).Error(problem, "The templates are refused, and the last good ones stay in use", "configMap", s.Name, "haveGood", good != nil)
			s.warn(ctx, configMap, problem)
		}
		return
	}
	s.state.Store(&state{good: latest})
	if latest != good || before != nil {
		log.FromContext(ctx).Info("Using templates", "configMap", configMap.Name, "pod", latest.PodVersion, "service", latest.ServiceVersion)
	}
}

// read returns good itself if the ConfigMap still means that.
func (s *Source) read(ctx context.Context, good *Template) (*corev1.ConfigMap, *Template, error) {
	configMap := &corev1.ConfigMap{}
	if s.Name != "" {
		found, err := s.Client.ConfigMaps(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
		if err == nil {
			configMap = found
		} else if !apierrors.IsNotFound(err) {
			return configMap, nil, err
		}
	}
	latest, err := Parse(configMap.Data, s.Settings)
	switch {
	case err != nil:
		return configMap, nil, err
	case good == nil:
		// With nothing to fall back on, the API server may as well check real pods.
		return configMap, latest, nil
	case latest.PodVersion == good.PodVersion && latest.ServiceVersion == good.ServiceVersion:
		return configMap, good, nil
	default:
		return configMap, latest, s.dryRunCreate(ctx, latest)
	}
}

// dryRunCreate finds what only the API server and Pod Security can. Other refusals,
// as by a quota or a policy on images, say nothing about the template.
func (s *Source) dryRunCreate(ctx context.Context, t *Template) error {
	image := images.Image{Pinned: s.Settings.WrapperImage, Command: []string{"function"}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, podErr := s.Client.Pods(s.PodNamespace).Create(ctx, t.Pod(image, 0), dryRun)
	_, serviceErr := s.Client.Services(s.PodNamespace).Create(ctx, t.Service(image.ID()), dryRun)
	switch {
	case apierrors.IsInvalid(podErr), apierrors.IsForbidden(podErr) && strings.Contains(podErr.Error(), "PodSecurity"):
		return fmt.Errorf("the API server refuses %s: %w", keyPod, podErr)
	case apierrors.IsInvalid(serviceErr):
		return fmt.Errorf("the API server refuses %s: %w", keyService, serviceErr)
	}
	return nil
}

func (s *Source) warn(ctx context.Context, configMap *corev1.ConfigMap, problem error) {
	if configMap.Name == "" {
		return
	}
	now := metav1.Now()
	// Porch's Role allows no Events, and the log has said it already.
	_, _ = s.Client.Events(s.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: s.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: s.Namespace, Name: s.Name, UID: configMap.UID,
		},
		Type: corev1.EventTypeWarning, Reason: "InvalidTemplate", Message: problem.Error(),
		Source: corev1.EventSource{Component: Manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
}
