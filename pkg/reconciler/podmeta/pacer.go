package podmeta

import (
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

const firstRetry, lastRetry = time.Second, 5 * time.Minute

// pacer spreads writes out by booking each pod a time of its own. A pod waits off any worker, and wakes once.
type pacer struct {
	mu sync.Mutex
	// version is that of the policy under which the bookings were made.
	version  string
	bookings map[types.UID]time.Time
	// free is the first time that is not booked.
	free time.Time
	// limiter holds the rate when bookings fall due together, as they do after a stall.
	limiter *rate.Limiter
	retries map[types.UID]retry
}

// retry is kept here because the framework's backoff starts afresh after each wait for a turn.
type retry struct {
	at    time.Time
	delay time.Duration
}

func newPacer() *pacer {
	return &pacer{bookings: map[types.UID]time.Time{}, retries: map[types.UID]retry{}}
}

// turn returns zero if the pod may be written now, and otherwise how long until it should ask again.
func (p *pacer) turn(pod types.UID, policy *podmeta.Policy) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.version != policy.Version() {
		p.restart(now, policy)
	}
	if wait := p.retries[pod].at.Sub(now); wait > 0 {
		return wait
	}
	at, booked := p.bookings[pod]
	if at.After(now) {
		return at.Sub(now)
	}
	delete(p.bookings, pod)
	interval := time.Duration(float64(time.Second) / policy.BackfillRate())
	if !p.free.After(now) {
		p.free, booked = now.Add(interval), true
	}
	if booked && p.limiter.AllowN(now, 1) {
		return 0
	}
	at, p.free = p.free, p.free.Add(interval)
	p.bookings[pod] = at
	return at.Sub(now)
}

// restart drops every booking: a new policy runs every pod again, and may want fewer writes or another rate.
func (p *pacer) restart(now time.Time, policy *podmeta.Policy) {
	p.version, p.free = policy.Version(), now
	clear(p.bookings)
	clear(p.retries)
	// The slack lets a pod that wakes a little late keep its turn.
	limit, slack := rate.Limit(policy.BackfillRate()), 1+int(math.Ceil(policy.BackfillRate()/10))
	if p.limiter == nil {
		p.limiter = rate.NewLimiter(limit, slack)
	}
	p.limiter.SetLimitAt(now, limit)
	p.limiter.SetBurstAt(now, slack)
}

// failed keeps a pod that cannot be written from using up the turns of those that can.
func (p *pacer) failed(pod types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delay := min(max(firstRetry, 2*p.retries[pod].delay), lastRetry)
	p.retries[pod] = retry{at: time.Now().Add(delay), delay: delay}
}

func (p *pacer) forget(pod types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.bookings, pod)
	delete(p.retries, pod)
}
