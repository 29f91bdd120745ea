package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// Forever is the Times of a [Failure] that lasts until it is healed.
const Forever = -1

// Failure picks requests to fail. It is reconcilertest.Request.
type Failure struct {
	Verb                               string
	Kind, Namespace, Name, Subresource string
	Cluster, Call                      string
	Times                              int
	Err                                error
}

func (f Failure) String() string {
	if f.Call != "" {
		return "call " + f.Call
	}
	what := objects.ID{Cluster: f.Cluster, Kind: schema.GroupKind{Kind: cmp.Or(f.Kind, "any kind")}, Namespace: f.Namespace, Name: f.Name}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", cmp.Or(f.Verb, "any request for"), what, f.Subresource))
}

// isOutage reports whether the failure is of a whole cluster.
func (f Failure) isOutage() bool {
	return f.Times == Forever && f.Verb+f.Kind+f.Namespace+f.Name+f.Subresource+f.Call == ""
}

func (f Failure) matches(asked apiserver.Request, q trace.Request) bool {
	if f.Call != "" || q.Call != "" {
		return f.Call != "" && q.Call != "" && strings.Contains(q.Call, f.Call)
	}
	is := func(want string, got ...string) bool { return want == "" || slices.Contains(got, want) }
	return f.Cluster == q.Target.Cluster && is(f.Verb, q.Verb, asked.Verb) && is(f.Kind, q.Target.Kind.Kind) &&
		is(f.Namespace, asked.Namespace) && is(f.Name, asked.Name, q.Target.Name) && is(f.Subresource, q.Subresource) &&
		(!q.Target.IsEvent() || f.Kind != "" || f.Verb == "" && f.Times == Forever)
}

// injector decides which requests fail: those that the row asks to, and those that a schedule strikes. It is safe for
// concurrent use.
type injector struct {
	faults []Fault
	// progressed is set by whatever gives a failing key new hope.
	progressed atomic.Bool
	// struck is set from a schedule's fault until the end of the reconcile that it hit.
	struck atomic.Bool

	mu    sync.Mutex
	armed []*armedFailure
}

type armedFailure struct {
	Failure
	hits   int
	healed bool
}

func (in *injector) arm(f Failure) {
	f.Times = cmp.Or(f.Times, 1)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = append(in.armed, &armedFailure{Failure: f})
}

func (in *injector) heal() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.armed {
		f.healed = true
	}
}

// unused returns the failures that never happened.
func (in *injector) unused() (unused []Failure) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.armed {
		if f.hits == 0 {
			unused = append(unused, f.Failure)
		}
	}
	return unused
}

// induced returns the error that the row has asked a request to get, if any.
func (in *injector) induced(asked apiserver.Request, q trace.Request) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.armed {
		if f.healed || f.hits == f.Times || !f.matches(asked, q) {
			continue
		}
		f.hits++
		if f.Times != Forever {
			in.progressed.Store(true) // The failures will end, so retrying is not in vain.
		}
		switch {
		case f.Err != nil:
			return f.Err
		case q.Call != "":
			return errors.New("the row made this call fail")
		}
		return apierrors.NewInternalError(errors.New("the row made this request fail"))
	}
	return nil
}

// strike returns the effect of the schedule on a request, if any.
func (in *injector) strike(q trace.Request) trace.Rule {
	for _, f := range in.faults {
		if f.Request != "" && q.Occurrence > 0 && f.Request == q.Name() {
			in.struck.Store(true)
			return f.Effect
		}
	}
	return ""
}

// What the story says of a request that did not go its own way.
const (
	toldInduced = ": fails, as the row asks"
	toldFailure = "  <- FAULT: fails"
	toldCrash   = "  <- FAULT: the process crashes after this"
	toldTimeout = "  <- FAULT: commits, but reports a timeout"
)
