package trace

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// Rule is something that a run is held to. Package reconcilertest documents those that can be waived.
type Rule string

// The rules that can be waived.
const (
	Settles            Rule = "settles"
	Idempotent         Rule = "idempotent"
	CachesUntouched    Rule = "caches untouched"
	NothingDropped     Rule = "nothing dropped"
	OwnersInScope      Rule = "owners in scope"
	FinalizersReleased Rule = "finalizers released"
	NoLeaks            Rule = "no leaks"
	Permitted          Rule = "permitted"
	RoundTrips         Rule = "round trips"
	Deterministic      Rule = "deterministic"
	SurvivesCrashes    Rule = "survives crashes"
	SurvivesFailures   Rule = "survives failures"
	SurvivesTimeouts   Rule = "survives timeouts"
	SurvivesLag        Rule = "survives lag"
	SurvivesCoalescing Rule = "survives coalescing"
	SurvivesRecreation Rule = "survives recreation"
	SurvivesDeletion   Rule = "survives deletion"
	SurvivesStaleStart Rule = "survives a stale start"
	SurvivesReordering Rule = "survives reordering"
)

// The rules that cannot be waived.
const (
	BadRow    Rule = "row"
	Unmet     Rule = "expectation"
	Invariant Rule = "invariant"
	Panicked  Rule = "panic"
)

// Waivable reports whether a row may turn the rule off.
func (r Rule) Waivable() bool {
	return slices.Contains([]Rule{
		Settles, Idempotent, CachesUntouched, NothingDropped, OwnersInScope, FinalizersReleased, NoLeaks, Permitted, RoundTrips,
		Deterministic, SurvivesCrashes, SurvivesFailures, SurvivesTimeouts, SurvivesLag, SurvivesCoalescing, SurvivesRecreation,
		SurvivesDeletion, SurvivesStaleStart, SurvivesReordering,
	}, r)
}

// Finding is one broken rule.
type Finding struct {
	Rule Rule
	Text string
}

// Findings collects what is wrong with a run. It is safe for concurrent use.
type Findings struct {
	// Waived gives the reason for each rule whose findings are dropped.
	Waived map[Rule]string

	mu      sync.Mutex
	found   []Finding
	aborted atomic.Bool
}

// Addf records a broken rule, once, unless it is waived.
func (f *Findings) Addf(rule Rule, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	finding := Finding{rule, fmt.Sprintf(format, args...)}
	if f.Waived[rule] == "" && !slices.Contains(f.found, finding) {
		f.found = append(f.found, finding)
	}
}

// Abortf is Addf for what the run cannot go on from. Only the first such finding is kept.
func (f *Findings) Abortf(rule Rule, format string, args ...any) {
	if !f.aborted.Swap(true) {
		f.Addf(rule, format, args...)
	}
}

// Aborted reports whether the controllers are to stop reconciling.
func (f *Findings) Aborted() bool { return f.aborted.Load() }

// Fatal reports whether the run is over. An abort for a waived rule, such as a hot loop, is cleared instead.
func (f *Findings) Fatal() bool {
	if len(f.All()) == 0 {
		f.aborted.Store(false)
	}
	return f.Aborted()
}

// All returns the findings, oldest first.
func (f *Findings) All() []Finding {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.found)
}
