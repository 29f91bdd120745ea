package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"knative.dev/pkg/reconciler"
)

const (
	defaultLeaseDuration = 15 * time.Second
	maxLeaseDuration     = time.Hour
	maxBuckets           = 128
	// maxWrites keeps a renewal from queueing behind many bucket writes in a rate-limited client.
	maxWrites = 8
	// releaseTimeout bounds how long an API server that does not answer can delay an exit.
	releaseTimeout = 5 * time.Second
)

// Options configures [New].
type Options struct {
	// Client should not share a rate limiter with reconcilers, or their requests can starve the renewals.
	Client kubernetes.Interface
	// Namespace holds the Leases. Replicas with the same Namespace and Component share the work.
	Namespace, Component string
	// Identity names this replica to people. It need not be unique, as a random suffix is added.
	Identity string
	// Buckets is the number of buckets of each controller, from 1 to 128. The default is 1.
	Buckets int
	// LeaseDuration is how long a silent replica keeps its buckets, from a second to an hour. The default is 15 s.
	LeaseDuration time.Duration
	// Logger defaults to one that discards everything.
	Logger *zap.Logger
}

// Lead starts reconciling the keys of a bucket, and does not block.
//
// ctx is cancelled the moment the bucket is lost. held is cheap, reads the clock itself and, once it has returned an
// error, always does. drain must stop new reconciles and block until the running ones have returned or can no longer write. It is called once
// a term: before ctx is cancelled in a handover, after in a loss, and always before the bucket's next Lead.
type Lead func(ctx context.Context, bucket reconciler.Bucket, held func() error) (drain func())

// Elector is one replica's part in the election. It is safe for concurrent use.
type Elector struct {
	leases    coordinationclient.LeaseInterface
	logger    *zap.Logger
	component string // as it is spelt in Lease names
	holder    string
	name      string // of the membership Lease
	buckets   int
	duration  time.Duration
	problems  problems

	started      atomic.Bool
	wake, dirty  signal // for the planner, and for the publisher
	writeSlots   chan struct{}
	writersGroup sync.WaitGroup

	mu          sync.Mutex
	view        view
	controllers map[string]*controller
	claims      map[bucketID]*claim
	writes      map[string]*write
	mailboxes   map[string]*mailbox
	tenure      *tenure
	sequence    uint64 // of the last record sent
	sighted     bool   // the watch works, so this replica would notice a bucket being offered
	leaving     bool
}

type controller struct {
	name    string
	lead    Lead
	buckets []reconciler.Bucket
	// outvoted is whether the replicas use another bucket count than this one's.
	outvoted bool
}

// New checks the options. It makes no request.
func New(opts Options) (*Elector, error) {
	buckets, duration := cmp.Or(opts.Buckets, 1), cmp.Or(opts.LeaseDuration, defaultLeaseDuration)
	switch faults := validation.IsDNS1123Label(opts.Namespace); {
	case opts.Client == nil || opts.Component == "":
		return nil, errors.New("leader election needs a client and a component name")
	case len(faults) > 0:
		return nil, fmt.Errorf("lease namespace %q: %s", opts.Namespace, strings.Join(faults, "; "))
	case buckets < 1 || buckets > maxBuckets:
		return nil, fmt.Errorf("%d buckets: want 1 to %d", buckets, maxBuckets)
	case duration < time.Second || duration > maxLeaseDuration:
		return nil, fmt.Errorf("lease duration %s: want 1s to 1h", duration)
	}
	logger := cmp.Or(opts.Logger, zap.NewNop())
	// A restarted process must not mistake its predecessor's Leases for its own: that one may still be running.
	identity, suffix := cmp.Or(opts.Identity, "replica"), rand.String(8)
	component := segment(opts.Component)
	return &Elector{
		leases:      opts.Client.CoordinationV1().Leases(opts.Namespace),
		logger:      logger,
		component:   component,
		holder:      identity + "_" + suffix,
		name:        component + ".member." + segment(identity) + "." + suffix,
		buckets:     buckets,
		duration:    duration,
		problems:    problems{logger: logger, namespace: opts.Namespace, current: map[string]error{}},
		wake:        make(signal, 1),
		dirty:       make(signal, 1),
		writeSlots:  make(chan struct{}, maxWrites),
		view:        newView(component, duration),
		controllers: map[string]*controller{},
		claims:      map[bucketID]*claim{},
		writes:      map[string]*write{},
		mailboxes:   map[string]*mailbox{},
	}, nil
}

// Join offers this replica for the controller's buckets, before or during Run. Joining again replaces lead for the
// terms that begin later.
func (e *Elector) Join(name string, lead Lead) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := segment(name)
	e.controllers[key] = &controller{name: name, lead: lead, buckets: newBuckets(e.component, key, e.buckets)}
	e.dirty.raise()
}

// Problem returns nil, or one line on why the Leases cannot be used at present. Run keeps trying.
func (e *Elector) Problem() error { return e.problems.first() }

// Run takes part in the election until ctx ends. It then drains every term, still renewing, releases its Leases and
// returns. Leases that cannot be released are logged and left to expire. The only error is that of a second call.
func (e *Elector) Run(ctx context.Context) error {
	if e.started.Swap(true) {
		return errors.New("an elector runs only once")
	}
	requests, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	watching, stopWatching := context.WithCancel(requests)
	defer stopWatching()
	drained := make(chan struct{})
	m := &membership{Elector: e}
	var background sync.WaitGroup
	background.Go(func() { e.watch(watching) })
	background.Go(func() { m.publish(requests, drained) })

	e.planUntilDrained(requests, ctx.Done())

	defer time.AfterFunc(releaseTimeout, abort).Stop()
	close(drained)
	stopWatching()
	background.Wait()
	e.writersGroup.Wait()
	if err := m.release(requests); err != nil {
		e.logger.Warn("The Leases could not be released, and will expire", zap.Error(err))
	}
	return nil
}

func (e *Elector) renewInterval() time.Duration  { return e.duration / 4 }
func (e *Elector) requestTimeout() time.Duration { return e.duration / 3 }
func (e *Elector) retryInterval() time.Duration  { return min(e.duration/10, time.Second) }

// signal wakes one goroutine. Raising it never blocks, and several raises may count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
