// Package pool keeps pods for each function's image, and gives calls their turn on them.
//
// Calls queue in the router's slot table, and a Pool plays poolctl's part towards
// it. Runners need no leader, which Porch's Role would not allow: they share the
// pods, and each marks those that it still wants.
package pool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/internal/slots/sizing"
	"simmer.dev/simmer/internal/x/wakeup"
	"simmer.dev/simmer/krm/internal/images"
	"simmer.dev/simmer/krm/internal/templates"
)

// tick is the longest between two plans.
const tick = time.Second

// Config holds a Pool's limits and dependencies.
type Config struct {
	Pods corev1client.PodInterface
	// Template returns the template for new pods, or else why there is none.
	Template func() (*templates.Template, error)
	// Connect returns the way to the wrapper at a pod's address, without blocking.
	Connect func(ip string) (Conn, error)
	// Limits apply to each image, whose Min is set by SetWarm.
	Limits sizing.Limits
	// MaxImages is how many images have pods at once.
	MaxImages int
	// QueueDepth calls may wait for one image, each for QueueTimeout.
	QueueDepth   int
	QueueTimeout time.Duration
	// Timeout is how long the wrapper lets a function run.
	Timeout time.Duration
}

// Warm is an image's minimum of pods.
type Warm struct {
	Image images.Image
	Pods  int
}

// Usage counts what a Pool holds.
type Usage struct {
	// Images are the IDs of those that have pods, in order. It is nil until that is known.
	Images                 []string
	Pods, Running, Waiting int
}

// A Pool is safe for concurrent use.
type Pool struct {
	config Config
	table  *slots.Table[*backend]
	wake   wakeup.Signal

	// mu guards the fields below. It is held over a request for a slot and over a
	// report, so that no demand is seen without its image.
	mu    sync.Mutex
	inbox []func() // for Run to do, in order
	asked map[string]images.Image
	why   map[string]string // each image's calls wait
	usage Usage

	// The rest belongs to Run's goroutine.
	functions map[string]*function
	warm      map[string]int
	template  *templates.Template
	granting  *backend
	now, next time.Time
	// suspectNodes are avoided, each until its time.
	suspectNodes map[string]time.Time
}

type function struct {
	id      string
	image   images.Image
	pods    map[types.UID]*pod
	history sizing.History

	active, peak, waiting int
	// lastUsed is when it last had a call.
	lastUsed time.Time

	// failure is why the last pod did not start.
	failure  string
	failedAt time.Time
}

// New returns a Pool that does nothing until Run is called.
func New(config Config) *Pool {
	p := &Pool{config: config, wake: wakeup.New(), asked: map[string]images.Image{}, functions: map[string]*function{}, suspectNodes: map[string]time.Time{}}
	p.table = slots.NewTable(slots.Config[*backend]{
		QueueDepth: config.QueueDepth, QueueTimeout: config.QueueTimeout, Now: time.Now,
		Open: func(*rpc.Instance) *backend { return p.granting },
	})
	return p
}

// SetPod takes a pod's latest state.
func (p *Pool) SetPod(object *corev1.Pod) { p.post(func() { p.observe(object) }) }

// RemovePod says that a pod is gone.
func (p *Pool) RemovePod(object *corev1.Pod) {
	p.post(func() {
		if f := p.functions[object.Labels[templates.LabelImage]]; f != nil && f.pods[object.UID] != nil {
			p.forget(f, f.pods[object.UID])
		}
	})
}

// SetWarm replaces the minimums. Until it is first called every pod counts as
// in use, so those that a runner finds get a whole idle timeout.
func (p *Pool) SetWarm(minimums []Warm) {
	p.post(func() {
		p.warm = map[string]int{}
		for _, warm := range minimums {
			f := p.ensureFunction(warm.Image)
			f.image, p.warm[f.id] = warm.Image, max(p.warm[f.id], warm.Pods)
		}
	})
}

// Usage returns the counts, of which those of pods may be a moment old.
func (p *Pool) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	usage, calls := p.usage, p.table.Usage()
	usage.Running, usage.Waiting = calls.Running, calls.Waiting
	return usage
}

// Run keeps the pods until ctx ends, and leaves them for the next runner.
func (p *Pool) Run(ctx context.Context) {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	for ctx.Err() == nil {
		p.plan(ctx)
		timer.Reset(time.Until(p.next))
		select {
		case <-p.table.Urgent():
		case <-p.wake:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	for _, f := range p.functions {
		for _, pd := range f.pods {
			p.forget(f, pd)
		}
	}
}

func (p *Pool) post(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inbox = append(p.inbox, do)
	p.wake.Send()
}

func (p *Pool) plan(ctx context.Context) {
	p.now = time.Now()
	p.next = p.now.Add(tick)
	p.applyChanges()

	why, usage := map[string]string{}, Usage{Images: []string{}}
	for _, id := range slices.Sorted(maps.Keys(p.functions)) {
		f := p.functions[id]
		for _, pd := range f.pods {
			p.syncPod(ctx, f, pd)
		}
		p.size(ctx, f)
		if live := len(f.live()); live > 0 {
			usage.Images, usage.Pods = append(usage.Images, id), usage.Pods+live
		}
		why[id] = f.whyWaiting()
		if len(f.pods) == 0 && f.active == 0 && p.warm[id] == 0 && p.now.Sub(f.failedAt) > retryInBackground {
			delete(p.functions, id)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.why, p.usage = why, usage
}

// applyChanges takes in what has happened since the last plan.
func (p *Pool) applyChanges() {
	p.mu.Lock()
	inbox, asked, demands := p.inbox, p.asked, p.table.TakeReport()
	p.inbox, p.asked = nil, map[string]images.Image{}
	p.mu.Unlock()

	for _, do := range inbox {
		do()
	}
	for _, image := range asked {
		p.ensureFunction(image).image = image
	}
	for _, f := range p.functions {
		f.peak = f.active
		if p.warm == nil {
			f.peak = len(f.pods) * p.config.Limits.Concurrency
		}
	}
	for _, demand := range demands {
		if f := p.functions[demand.GetFunctionUid()]; f != nil {
			f.active, f.waiting, f.peak = int(demand.GetActive()), int(demand.GetWaiting()), max(f.peak, int(demand.GetPeak()))
			f.lastUsed = p.now
			p.withdrawFaulty(f, demand.GetHoldings())
		}
	}
	if latest, _ := p.config.Template(); latest != p.template {
		p.template = latest
		for _, f := range p.functions {
			f.failure, f.failedAt = "", time.Time{}
			for _, pd := range f.pods {
				pd.superseded = !p.current(pd)
			}
		}
	}
}

func (p *Pool) ensureFunction(image images.Image) *function {
	id := image.ID()
	if p.functions[id] == nil {
		p.functions[id] = &function{id: id, image: image, pods: map[types.UID]*pod{}}
	}
	return p.functions[id]
}

// reached reports whether a time has come. Whoever waits for one calls wakeAt.
func (p *Pool) reached(at time.Time) bool { return !at.After(p.now) }

// wakeAt has the pool planned again at a time, unless that has come.
func (p *Pool) wakeAt(at time.Time) {
	if at.After(p.now) && at.Before(p.next) {
		p.next = at
	}
}

// live returns the pods that are not on their way out, the most useful first.
func (f *function) live() []*pod {
	pods := slices.DeleteFunc(slices.Collect(maps.Values(f.pods)), func(pd *pod) bool { return pd.retiring || pd.deleted })
	slices.SortFunc(pods, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(b.rank(), a.rank()),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

func (f *function) whyWaiting() string {
	for _, pd := range f.live() {
		if !pd.serving() {
			return "pod " + pd.Name + " " + progress(pd)
		}
	}
	return cmp.Or(f.failure, "all of its pods are busy; raise the runner's concurrency, or its limit of pods")
}
