package pool

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/slots/sizing"
	"simmer.dev/simmer/krm/internal/images"
	"simmer.dev/simmer/krm/internal/templates"
	"simmer.dev/simmer/krm/internal/wire"
)

const (
	startTime = 2 * time.Second
	ttl       = 10 * time.Minute
)

var image = images.Image{Name: "registry.example/fn:1", Pinned: "registry.example/fn@sha256:1", Command: []string{"fn"}}

// A world plays the API server, the kubelet and the wrappers, on a synctest clock.
type world struct {
	corev1client.PodInterface
	t *testing.T

	mu       sync.Mutex // guards the rest
	runners  map[*Pool]bool
	pods     map[string]*corev1.Pod
	template *templates.Template
	created  int
	// running and peak count calls, by a pod's address.
	running, peak map[string]int
	dead          map[string]bool
	// runs has the ID of each attempt that has reached a pod, by its input.
	runs map[string][]string
	// cut is closed when the connections of the calls that are running break.
	cut chan struct{}
	// refusal fails a pod's creation, and start sets the status of one that starts.
	refusal error
	start   func(*corev1.PodStatus)
}

func inWorld(t *testing.T, story func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, runners: map[*Pool]bool{}, pods: map[string]*corev1.Pod{}, start: becomeReady,
			running: map[string]int{}, peak: map[string]int{}, dead: map[string]bool{},
			runs: map[string][]string{}, cut: make(chan struct{}),
		}
		w.setTemplate("first")
		story(w)
	})
}

func becomeReady(status *corev1.PodStatus) {
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	status.ContainerStatuses = []corev1.ContainerStatus{{Name: "function", ContainerID: "first"}}
}

func (w *world) do(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) setTemplate(wrapperImage string) {
	template, err := templates.Parse(nil, templates.Settings{WrapperImage: wrapperImage})
	if err != nil {
		w.t.Fatal(err)
	}
	w.do(func() { w.template = template })
}

// runner starts a Pool whose pods take two calls, and which has at most three images of three pods.
func (w *world) runner(warm ...Warm) (p *Pool, stop func()) {
	p = New(Config{
		Pods: w, Connect: func(ip string) (Conn, error) { return wrapper{w, ip}, nil },
		Template: func() (template *templates.Template, err error) {
			w.do(func() { template = w.template })
			return template, nil
		},
		Limits:     sizing.Limits{Concurrency: 2, Max: 3, IdleTimeout: ttl},
		MaxImages:  3,
		QueueDepth: 20, QueueTimeout: time.Minute, Timeout: time.Hour,
	})
	w.do(func() {
		w.runners[p] = true
		for _, pod := range w.pods {
			p.SetPod(pod.DeepCopy())
		}
	})
	ctx, cancel := context.WithCancel(logr.NewContext(w.t.Context(), logr.Discard()))
	go p.Run(ctx)
	synctest.Wait()
	p.SetWarm(warm)
	return p, func() {
		cancel()
		w.do(func() { delete(w.runners, p) })
	}
}

func (w *world) publish(pod *corev1.Pod) {
	w.pods[pod.Name] = pod
	for p := range w.runners {
		p.SetPod(pod.DeepCopy())
	}
}

func (w *world) Create(_ context.Context, pod *corev1.Pod, _ metav1.CreateOptions) (*corev1.Pod, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal != nil {
		return nil, w.refusal
	}
	if w.pods[pod.Name] != nil {
		return nil, apierrors.NewAlreadyExists(corev1.Resource("pods"), pod.Name)
	}
	w.created++
	pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint("pod-", w.created)), metav1.Now()
	w.publish(pod)
	time.AfterFunc(startTime, func() {
		w.do(func() {
			if now := w.pods[pod.Name]; now != nil && now.UID == pod.UID {
				now.Status.PodIP = string(pod.UID)
				w.start(&now.Status)
				w.publish(now)
			}
		})
	})
	return pod.DeepCopy(), nil
}

func (w *world) Patch(_ context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Pod, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pods[name] == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	text, _ := json.Marshal(w.pods[name])
	text, _ = jsonpatch.MergePatch(text, patch)
	pod := &corev1.Pod{}
	if err := json.Unmarshal(text, pod); err != nil {
		w.t.Error(err)
	}
	w.publish(pod)
	return pod.DeepCopy(), nil
}

func (w *world) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	pod := w.pods[name]
	if pod == nil {
		return apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	if w.running[pod.Status.PodIP] > 0 {
		w.t.Errorf("%s was deleted during a call", pod.UID)
	}
	delete(w.pods, name)
	for p := range w.runners {
		p.RemovePod(pod)
	}
	return nil
}

// after lets time pass, and then checks which pods there are.
func (w *world) after(d time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got []string
	w.do(func() {
		for pod := range maps.Values(w.pods) {
			got = append(got, string(pod.UID))
		}
	})
	slices.Sort(got)
	if !slices.Equal(got, want) {
		w.t.Fatalf("got the pods %v, want %v", got, want)
	}
}

// A wrapper takes as long as its input says, and answers with its pod's name.
type wrapper struct {
	w  *world
	ip string
}

func (wrapper) Close() error { return nil }

func (c wrapper) AwaitServing(context.Context) (err error) {
	c.w.do(func() {
		if c.w.dead[c.ip] {
			err = status.Error(codes.Unavailable, "connection refused")
		}
	})
	return err
}

func (c wrapper) Evaluate(ctx context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	if err := c.AwaitServing(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrNotSent, err)
	}
	var cut chan struct{}
	c.w.do(func() {
		sent, _ := metadata.FromOutgoingContext(ctx)
		input := string(request.GetResourceList())
		cut, c.w.runs[input] = c.w.cut, append(c.w.runs[input], sent.Get(wire.KeyCall)...)
		c.w.running[c.ip]++
		c.w.peak[c.ip] = max(c.w.peak[c.ip], c.w.running[c.ip])
	})
	defer c.w.do(func() { c.w.running[c.ip]-- })
	takes, _ := time.ParseDuration(string(request.GetResourceList()))
	select {
	case <-time.After(takes):
		return &evaluator.EvaluateFunctionResponse{ResourceList: []byte(c.ip)}, nil
	case <-cut:
		return nil, status.Error(codes.Unavailable, "connection reset")
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// call returns the pod that answered.
func call(ctx context.Context, p *Pool, takes time.Duration) (string, error) {
	response, err := p.Evaluate(ctx, image, &evaluator.EvaluateFunctionRequest{Image: "fn", ResourceList: []byte(takes.String())})
	return string(response.GetResourceList()), err
}
