package reconcilertest

// Rule is something that every row is held to, unless it is waived.
type Rule string

// The rules of every row.
const (
	// Settles is broken by a hot loop, and by a row that ends with a key in error backoff, a controller that has not
	// started or an adapted program's health check that fails, unless [Error] expects that.
	Settles Rule = "settles"
	// Idempotent is broken if one more reconcile of every key, a second later, sends a write that the server accepts,
	// or makes a [Write] call. If an adapted controller's write changes nothing, that is only logged as advice.
	Idempotent Rule = "idempotent"
	// CachesUntouched is broken by changing an object that belongs to a cache.
	CachesUntouched Rule = "caches untouched"
	// NothingDropped is broken by changing the reconciled object outside its status without writing it.
	NothingDropped Rule = "nothing dropped"
	// OwnersInScope is broken by an ownerReference that crosses a namespace, a scope or a cluster.
	OwnersInScope Rule = "owners in scope"
	// FinalizersReleased is broken by an object that stays terminating while no controller means to reconcile it again,
	// unless the row wants it.
	FinalizersReleased Rule = "finalizers released"
	// NoLeaks is broken by a goroutine that outlives the process.
	NoLeaks Rule = "no leaks"
	// Permitted is broken by a request that [Options.RBAC] forbids, and if it lacks what the process needs to register
	// its webhooks.
	Permitted Rule = "permitted"
	// RoundTrips is broken by a conversion that loses part of a random object on the way to another version and back.
	// The first row that does not waive it checks it for the table.
	RoundTrips Rule = "round trips"
)

// The rules of exploration. Waiving one leaves its schedules out.
const (
	// Deterministic is broken if two clean runs differ in more than can be masked: in which objects or fields they end
	// with, or in their creates and deletes.
	Deterministic Rule = "deterministic"
	// SurvivesCrashes restarts the process after each write.
	SurvivesCrashes Rule = "survives crashes"
	// SurvivesFailures fails each request and each [Call].
	SurvivesFailures Rule = "survives failures"
	// SurvivesTimeouts lets each write commit, and report a timeout.
	SurvivesTimeouts Rule = "survives timeouts"
	// SurvivesLag holds back each kind's cache.
	SurvivesLag Rule = "survives lag"
	// SurvivesCoalescing runs steps back to back, or while the process is down.
	SurvivesCoalescing Rule = "survives coalescing"
	// SurvivesRecreation deletes each of the row's objects, and creates it again under the same name.
	SurvivesRecreation Rule = "survives recreation"
	// SurvivesDeletion fails each write, and deletes the reconciled object before the retry, if it gets a finalizer.
	SurvivesDeletion Rule = "survives deletion"
	// SurvivesStaleStart restarts adapted controllers on an older view of the cluster, unless they are [Options.Hosted].
	SurvivesStaleStart Rule = "survives a stale start"
	// SurvivesReordering reconciles queued keys in a random order. It needs TRIMTAB_TEST_BUDGET.
	SurvivesReordering Rule = "survives reordering"
)

// Waivers gives, for each rule that is not to be checked, the reason. An empty reason fails the row.
type Waivers map[Rule]string
