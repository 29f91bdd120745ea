// Package capture lets the harness's own tests see a table fail without failing themselves.
package capture

import (
	"sync"
	"testing"
)

// Failure is one thing that a row would have reported.
type Failure struct {
	Row string
	// Rule is the reconcilertest.Rule that was broken, or "expectation", "invariant", "panic" or "row".
	Rule string
	// Schedule names the fault schedule, and is empty for the clean run.
	Schedule string
	// Report is all that the row would have printed.
	Report string
}

var sinks sync.Map // *testing.T to *[]Failure

// Failures calls run, and returns what the tables that it runs with t would have failed with.
func Failures(t *testing.T, run func()) []Failure {
	var failures []Failure
	sinks.Store(t, &failures)
	defer sinks.Delete(t)
	run()
	return failures
}

// Keep hands failures to a call of [Failures] with t, and reports false if there is none.
func Keep(t *testing.T, failures []Failure) bool {
	sink, ok := sinks.Load(t)
	if ok {
		kept := sink.(*[]Failure)
		*kept = append(*kept, failures...)
	}
	return ok
}
