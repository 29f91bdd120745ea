package reconcilertest

import "github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"

// Rule is something that every row is held to, unless it is waived.
type Rule string

// The rules of every row.
const (
	// Settles is broken by a hot loop, and by a row that ends with a key in error backoff, a controller that has not
	// started or an adapted program's health check that fails, unless [Error] expects that.
	Settles = Rule(trace.Settles)
	// Idempotent is broken if one more reconcile of every key, a second later, sends a write that the server accepts,
	// or makes a [Write] call. If an adapted controller's write changes nothing, that is only logged as advice.
	Idempotent = Rule(trace.Idempotent)
	// CachesUntouched is broken by changing an object that belongs to a cache.
	CachesUntouched = Rule(trace.CachesUntouched)
	// NothingDropped is broken by changing the reconciled object outside its status without writing it.
	NothingDropped = Rule(trace.NothingDropped)
	// OwnersInScope is broken by an ownerReference that crosses a namespace, a scope or a cluster.
	OwnersInScope = Rule(trace.OwnersInScope)
	// FinalizersReleased is broken by an object that stays terminating while no controller means to reconcile it again,
	// unless the row wants it.
	FinalizersReleased = Rule(trace.FinalizersReleased)
	// NoLeaks is broken by a goroutine that outlives the process.
	NoLeaks = Rule(trace.NoLeaks)
	// Permitted is broken by a request that [Options.RBAC] forbids, and if it lacks what the process needs to register
	// its webhooks.
	Permitted = Rule(trace.Permitted)
	// RoundTrips is broken by a conversion that loses part of a random object on the way to another version and back.
	// The first row that does not waive it checks it for the table.
	RoundTrips = Rule(trace.RoundTrips)
)

// The rules of exploration. Waiving one leaves its schedules out.
const (
	// Deterministic is broken if two clean runs differ in more than can be masked: in which objects or fields they end
	// with, or in their creates and deletes.
	Deterministic = Rule(trace.Deterministic)
	// SurvivesCrashes restarts the process after each write.
	SurvivesCrashes = Rule(trace.SurvivesCrashes)
	// SurvivesFailures fails each request and each [Call].
	SurvivesFailures = Rule(trace.SurvivesFailures)
	// SurvivesTimeouts lets each write commit, and report a timeout.
	SurvivesTimeouts = Rule(trace.SurvivesTimeouts)
	// SurvivesLag holds back each kind's cache.
	SurvivesLag = Rule(trace.SurvivesLag)
	// SurvivesCoalescing runs steps back to back, or while the process is down.
	SurvivesCoalescing = Rule(trace.SurvivesCoalescing)
	// SurvivesRecreation deletes each of the row's objects, and creates it again under the same name.
	SurvivesRecreation = Rule(trace.SurvivesRecreation)
	// SurvivesDeletion fails each write, and deletes the reconciled object before the retry, if it gets a finalizer.
	SurvivesDeletion = Rule(trace.SurvivesDeletion)
	// SurvivesStaleStart restarts adapted controllers on an older view of the cluster, unless they are [Options.Hosted].
	SurvivesStaleStart = Rule(trace.SurvivesStaleStart)
	// SurvivesReordering reconciles queued keys in a random order. It needs TRIMTAB_TEST_BUDGET.
	SurvivesReordering = Rule(trace.SurvivesReordering)
)

// Waivers gives, for each rule that is not to be checked, the reason. An empty reason fails the row.
type Waivers map[Rule]string
