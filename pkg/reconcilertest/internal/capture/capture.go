// Package capture lets the harness's own tests see a table fail without failing themselves.
package capture

import (
	"sync"
	"testing"
	"time"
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
	// Section is the part of a report that tells of this schedule, even if the report left it out.
	Section string
}

// Sink takes the failures of the tables that a test runs.
type Sink struct {
	// Schedule stands in for TRIMTAB_TEST_SCHEDULE, and Budget for TRIMTAB_TEST_BUDGET, so that tests can be parallel.
	Schedule string
	Budget   time.Duration
	// Failures is what the rows would have failed with, and Notes what they logged.
	Failures []Failure
	Notes    []string
}

var sinks sync.Map // *testing.T to *Sink

// Run calls run, and takes what the tables that it runs with t report.
func (s *Sink) Run(t *testing.T, run func()) *Sink {
	sinks.Store(t, s)
	defer sinks.Delete(t)
	run()
	return s
}

// Failures calls run, and returns what the tables that it runs with t would have failed with.
func Failures(t *testing.T, run func()) []Failure { return new(Sink).Run(t, run).Failures }

// SinkOf returns the sink that is running with t, or nil.
func SinkOf(t *testing.T) *Sink {
	value, _ := sinks.Load(t)
	sink, _ := value.(*Sink)
	return sink
}
