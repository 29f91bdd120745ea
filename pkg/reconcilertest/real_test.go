package reconcilertest_test

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

// The real rows mostly wait. In a process of their own, with its own environment, they do so while the other tests run.
func TestTheSameRowsPassOnARealCluster(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a real control plane, which -short leaves out")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRealRows$", "-test.v")
	for _, name := range []string{"test.timeout", "test.gocoverdir"} {
		cmd.Args = append(cmd.Args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	var out strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "RUN_REAL_ROWS=1"), &out, &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Parallel()
	if err := cmd.Wait(); err != nil || !strings.Contains(out.String(), "--- PASS: TestRealRows ") {
		t.Fatalf("the rows do not pass: %v\n%s", err, &out)
	}
}

// One table, so that one control plane serves every row.
func TestRealRows(t *testing.T) {
	if os.Getenv("RUN_REAL_ROWS") == "" {
		t.Skip("TestTheSameRowsPassOnARealCluster runs it")
	}
	t.Setenv("TRIMTAB_TEST_CLUSTER", "real")
	table := append(siteRows(), admissionRows()...)
	table = append(table, workloadRows()...)
	table = append(table, servesRow().With(role("list, watch, create"))...)
	table = append(table, rt.Row{Name: "moves the clock, and is skipped", Steps: rt.Steps{rt.Advance(1)}, Want: rt.Objects{site("never", "")}})
	forbidden := servesRow().With(role("list, watch"))
	forbidden[0].Name = "forbidden"
	table = append(table, forbidden...)
	// The garbage collector takes half a minute to learn of widgets, so the row that needs it goes last.
	i := slices.IndexFunc(table, func(row rt.Row) bool { return row.Name == "its page goes with it" })
	table = slices.Concat(table[:i], table[i+1:], table[i:i+1])
	failures := capture.Failures(t, func() { table.Run(t, defaulter, sites, validator) })
	for _, f := range failures {
		if f.Row != "forbidden" {
			t.Errorf("%s: %s", f.Row, f.Report)
		}
	}
	if !slices.ContainsFunc(failures, func(f capture.Failure) bool { return f.Rule == string(rt.Permitted) }) {
		t.Errorf("the forbidden request was not reported: %+v", failures)
	}
}
