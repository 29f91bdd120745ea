package runner

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// Fault is one way in which a run departs from the clean one.
type Fault struct {
	// Rule is the one that the fault tests, and says which of the other fields apply.
	Rule trace.Rule
	// Name is how the replay command asks for it, and Words how a report tells of it.
	Name, Words string

	// Request is the name of the one that is struck, and Effect is SurvivesCrashes, SurvivesFailures or
	// SurvivesTimeouts for what happens to it.
	Request string
	Effect  trace.Rule
	// First and Last are the phases that a lag or a coalescing covers. A stale start and a deletion come in Last.
	First, Last int
	// Lagging is the cache that falls behind, and Brief has it catch up all at once.
	Lagging Watched
	Brief   bool
	// Down has the process stopped during coalesced steps.
	Down bool
	// Object is the one that is deleted, and in a recreation created again.
	Object objects.ID
	// View is the name of the [View] that the process restarts on.
	View string
	// Seed picks the order of reconciles.
	Seed uint64
	// Reference marks the fault-free counterpart of a coalescing, a recreation or a deletion.
	Reference bool
}

// Recreates reports whether the fault ends the row by deleting an object and creating it again.
func (f Fault) Recreates() bool {
	return f.Rule == trace.SurvivesRecreation || f.Rule == trace.SurvivesStaleStart && f.Object.Name != ""
}

// AltersSteps reports whether other things happen than the row says, so that its expectations need not hold.
func (f Fault) AltersSteps() bool {
	return f.Rule == trace.SurvivesCoalescing || f.Object.Name != "" || f.Rule == trace.SurvivesLag && f.Last > f.First
}

// Schedule is all that one run of a row has of its own. The zero value is the clean run.
type Schedule struct {
	// Faults has at most one of each rule, apart from those that strike a request.
	Faults []Fault
	// Offset shifts the resourceVersions, addresses and ports that the servers allocate.
	Offset int
	// RandomNames are masked as generated names are.
	RandomNames []cluster.RandomName
	// Requeues is [Outcome.Requeues] of the clean run.
	Requeues [][]Requeue
}

// Name is how the replay command asks for the schedule.
func (s Schedule) Name() string { return s.join(",", func(f Fault) string { return f.Name }) }

// Words tells of each fault on a line.
func (s Schedule) Words() string { return s.join(", and\n", func(f Fault) string { return f.Words }) }

func (s Schedule) join(separator string, text func(Fault) string) string {
	parts := make([]string, len(s.Faults))
	for i, f := range s.Faults {
		parts[i] = text(f)
	}
	return strings.Join(parts, separator)
}

// Clean reports whether the schedule has no fault.
func (s Schedule) Clean() bool { return len(s.Faults) == 0 }

// Of returns the fault that tests a rule, if there is one.
func (s Schedule) Of(rule trace.Rule) (Fault, bool) {
	for _, f := range s.Faults {
		if f.Rule == rule {
			return f, true
		}
	}
	return Fault{}, false
}

// AltersSteps reports whether any fault does.
func (s Schedule) AltersSteps() bool { return slices.ContainsFunc(s.Faults, Fault.AltersSteps) }

// Watched is the caches of one kind in one cluster.
type Watched struct {
	Cluster  string
	Resource schema.GroupResource
}

// View is an earlier moment of the home cluster, which a stale API server could still show.
type View struct {
	Name, Words string
	Phase       int
	version     int64
}

// Requeue is a reconcile that a key has asked for, and that is still to come.
type Requeue struct {
	key   key
	after time.Duration
}
