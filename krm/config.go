package krm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"simmer.dev/simmer/krm/internal/images"
)

// Config configures the runner.
type Config struct {
	// Namespace is the runner's own, and PodNamespace that of the functions' pods.
	Namespace, PodNamespace string
	// Port serves the evaluator, and AdminPort probes and metrics.
	Port, AdminPort int
	// OpenMetrics lets anyone read the metrics, which name no image and no caller.
	OpenMetrics bool
	// WrapperImage holds the wrapper, and a cp to copy it with.
	WrapperImage string
	// Template names the ConfigMap of templates, if there is one.
	Template string

	// DefaultImagePrefix goes before an image's name that has no slash.
	DefaultImagePrefix string
	// AllowedImages are written as in a Policy. With none, any image is allowed.
	AllowedImages []string
	// Warm lists the images that always have pods, as IMAGE or IMAGE=PODS.
	Warm []string

	// PullSecrets name Secrets in PodNamespace.
	PullSecrets []string
	// LoginsFile is an optional .dockerconfigjson. Pods pull with a copy of it,
	// in the Secret LoginsSecret.
	LoginsFile, LoginsSecret string
	// RootsDir is an optional folder with the registries' ca.crt or ca.pem.
	RootsDir string

	// Concurrency is how many calls one pod runs at once, and MaxPods how many pods one image has.
	Concurrency, MaxPods int
	// MaxImages is how many images have pods at once.
	MaxImages int
	// QueueDepth calls may wait for one image, each for QueueTimeout.
	QueueDepth   int
	QueueTimeout time.Duration
	// Timeout is how long a function may run.
	Timeout time.Duration
	// PodTTL is how long a pod outlasts the need for it.
	PodTTL time.Duration
	// ScanInterval is how often the functions' Services are checked.
	ScanInterval time.Duration
	// MaxMessageBytes bounds a request and a response.
	MaxMessageBytes int
}

const (
	minMessageBytes = 1 << 10
	maxConcurrency  = 1000
)

func (c *Config) validate() error {
	switch {
	case c.WrapperImage == "":
		return errors.New("WRAPPER_SERVER_IMAGE is empty; set it to the runner's own image")
	case c.PodNamespace == "":
		return errors.New("--pod-namespace is empty")
	case c.Concurrency < 1 || c.Concurrency > maxConcurrency:
		return fmt.Errorf("--concurrency is %d; give from 1 to %d", c.Concurrency, maxConcurrency)
	case c.MaxPods < 1 || c.QueueDepth < 1:
		return errors.New("--max-parallel-pods-per-function and --queue-depth must be at least 1")
	case c.MaxImages < max(len(c.Warm), 1):
		return errors.New("--max-images must be at least 1, and at least the number of images in --warm")
	case min(c.Timeout, c.QueueTimeout, c.PodTTL, c.ScanInterval) <= 0:
		return errors.New("--timeout, --queue-timeout, --pod-ttl and --scan-interval must be longer than 0s")
	case c.MaxMessageBytes < minMessageBytes || c.MaxMessageBytes > maxHeldBytes:
		return fmt.Errorf("--max-request-body-size is %d; give from %d to %d", c.MaxMessageBytes, minMessageBytes, maxHeldBytes)
	}
	return nil
}

// A minimum is one entry of Config.Warm.
type minimum struct {
	ref  name.Reference
	pods int
}

func (c *Config) minimums(names images.Names) ([]minimum, error) {
	var all []minimum
	for _, entry := range c.Warm {
		image, count, counted := strings.Cut(entry, "=")
		ref, err := names.Parse(image, "")
		if err != nil {
			return nil, fmt.Errorf("--warm: %w", err)
		}
		pods := 1
		if counted {
			pods, err = strconv.Atoi(count)
			if err != nil || pods < 0 || pods > c.MaxPods {
				return nil, fmt.Errorf("--warm %s: give from 0 to %d pods, or raise --max-parallel-pods-per-function", entry, c.MaxPods)
			}
		}
		all = append(all, minimum{ref, pods})
	}
	return all, nil
}
