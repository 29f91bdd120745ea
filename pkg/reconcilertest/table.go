package reconcilertest

import (
	"context"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// Table is a list of rows, each of which runs as a subtest in a cluster of its own.
type Table []Row

// Row is one story: what exists, what happens, and what must then be so.
type Row struct {
	Name string
	// Given exists before the controllers start, status included, and passes no admission handler. Namespaces are made
	// as needed. An ownerReference with no UID gets that of the object it names.
	Given Objects
	// Failing makes requests fail from the start, as [Fail] does from a later step.
	Failing []Request
	// Steps happen in order, and the controllers settle after each.
	Steps Steps
	// Want must exist at the end, as for [Has].
	Want Objects
	// Expect must hold at the end. Expectations about what happened look at the whole row.
	Expect Expectations
	// Once runs each due key a single time, at the start and after each step, as Knative's TableTest does. Such a row
	// need not settle, and is not explored.
	Once bool
	// Invariants and Waive add to those of [Options].
	Invariants Expectations
	Waive      Waivers

	options *Options
}

// Options is what the rows of a table share.
type Options struct {
	// CRDs are installed first. A custom kind that has none gets a namespaced one that takes any content and has a
	// status subresource. Objects that are not CRDs are ignored, so a whole config folder will do.
	CRDs Objects
	// RBAC is all that the controllers may do: a request that it forbids fails the row. Roles that come with no
	// binding at all are granted whole. Objects of other groups are ignored. By default everything is allowed.
	RBAC Objects
	// ServiceAccount is who the controllers run as, written NAMESPACE/NAME. The default is the only one that RBAC binds.
	ServiceAccount string
	// AdmissionServiceAccount is who admission handlers run as. The default is ServiceAccount.
	AdmissionServiceAccount string
	// Namespace is the system namespace, which holds each [Setting]. The default is "default".
	Namespace string
	// Given exists in every row, before the row's own.
	Given Objects
	// Scheme gives the kinds of Go types that have no GetGroupVersionKind method and are not in client-go's scheme.
	Scheme *runtime.Scheme
	// Context adds values, such as a fake of an outside system, for constructors, [Check] and [Do]. It is called once
	// for each run of a row, so what it makes outlives a restart and is fresh for each fault schedule.
	Context func(context.Context) context.Context

	// Explore replays each row that passes under every fault schedule that its clean run suggests.
	Explore bool
	// Invariants must hold after every reconcile and step, under every schedule. They are made by [Check], [Has] or
	// [Absent].
	Invariants Expectations
	Waive      Waivers
}

// With returns a copy of the table whose rows have the options.
func (table Table) With(options Options) Table {
	table = slices.Clone(table)
	for i := range table {
		table[i].options = &options
	}
	return table
}

// Run runs every row against the definitions, which are controllers and admission handlers.
func (table Table) Run(t *testing.T, definitions ...controller.Definition) {
	t.Helper()
	if len(table) == 0 {
		t.Fatal("the table has no rows")
	}
	s, err := newSuite(t, table, definitions)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close(t)
	for i := range table {
		t.Run(table[i].Name, func(row *testing.T) {
			row.Helper()
			failures := s.test(row, &table[i])
			if !capture.Keep(t, failures) && len(failures) > 0 {
				row.Error(failures[0].Report)
			}
		})
	}
}

// Rule is something that every row is held to, unless it is waived.
type Rule string

// The rules of every row.
const (
	// Settles is broken by a hot loop, and by a row that ends with a key in error backoff or a controller that has not
	// started, unless [Error] expects that.
	Settles Rule = "settles"
	// Idempotent is broken if one more reconcile of every key, a second later, sends a write that the server accepts.
	Idempotent Rule = "idempotent"
	// CachesUntouched is broken by changing an object that belongs to a cache.
	CachesUntouched Rule = "caches untouched"
	// NothingDropped is broken by changing the reconciled object outside its status without writing it.
	NothingDropped Rule = "nothing dropped"
	// OwnersInScope is broken by an ownerReference that crosses a namespace, a scope or a cluster.
	OwnersInScope Rule = "owners in scope"
	// FinalizersReleased is broken by an object that stays terminating while no controller means to run it again,
	// unless the row wants it.
	FinalizersReleased Rule = "finalizers released"
	// NoLeaks is broken by a goroutine that outlives the process.
	NoLeaks Rule = "no leaks"
	// Permitted is broken by a request that [Options.RBAC] forbids.
	Permitted Rule = "permitted"
)

// The rules of exploration. Waiving one leaves its schedules out.
const (
	// Deterministic is broken if two clean runs differ in their writes or their end.
	Deterministic Rule = "deterministic"
	// SurvivesCrashes restarts the process after each write.
	SurvivesCrashes Rule = "survives crashes"
	// SurvivesFailures fails each request.
	SurvivesFailures Rule = "survives failures"
	// SurvivesTimeouts lets each write commit, and report a timeout.
	SurvivesTimeouts Rule = "survives timeouts"
	// SurvivesLag holds back each kind's cache.
	SurvivesLag Rule = "survives lag"
	// SurvivesCoalescing runs steps back to back, or while the process is down.
	SurvivesCoalescing Rule = "survives coalescing"
	// SurvivesRecreation deletes each of the row's objects, and creates it again under the same name.
	SurvivesRecreation Rule = "survives recreation"
)

// What else a row can fail by. None can be waived.
const (
	badRow          Rule = "row"
	unmet           Rule = "expectation"
	brokenInvariant Rule = "invariant"
	panicked        Rule = "panic"
)

var waivable = []Rule{
	Settles, Idempotent, CachesUntouched, NothingDropped, OwnersInScope, FinalizersReleased, NoLeaks, Permitted,
	Deterministic, SurvivesCrashes, SurvivesFailures, SurvivesTimeouts, SurvivesLag, SurvivesCoalescing, SurvivesRecreation,
}

// Waivers gives, for each rule that is not to be checked, the reason. An empty reason fails the row.
type Waivers map[Rule]string
