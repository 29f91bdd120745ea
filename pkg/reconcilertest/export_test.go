//go:build unix

package reconcilertest

import (
	"syscall"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/controller"
)

// Bench runs a row again and again, as Run would once its table is loaded.
func Bench(b *testing.B, row Row, options Options, definition controller.Definition) {
	table := Table{row}.With(options)
	s, err := newSuite(table, []controller.Definition{definition})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	if failures := s.run(b, &table[0]).Failures; len(failures) > 0 { // This also builds the server's schemas, once a process.
		b.Fatal(failures[0].Report)
	}
	start := cpuTime()
	for b.Loop() {
		if len(s.run(b, &table[0]).Failures) > 0 {
			b.Fatal("the row passes only at times")
		}
	}
	b.ReportMetric(1e3*(cpuTime()-start)/float64(b.N), "cpu-ms/op")
}

// cpuTime is the process's user and system time in seconds, which other work on the machine affects little.
func cpuTime() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
