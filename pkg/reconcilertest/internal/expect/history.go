package expect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// Writes compares the writes among requests with those wanted. Those that one reconcile made in parallel may be in
// any order.
func Writes(want []string, requests []trace.Request) error {
	writes := slices.DeleteFunc(slices.Clone(requests), func(q trace.Request) bool { return !q.Write || q.Optional })
	got := trace.Writes(writes)
	for from, to := 0, 0; from < len(writes); from = to {
		for to = from + 1; to < len(writes) && writes[from].Parallel && writes[to].Parallel && writes[to].Reconcile == writes[from].Reconcile; {
			to++
		}
		if to <= len(want) && slices.Equal(slices.Sorted(slices.Values(want[from:to])), slices.Sorted(slices.Values(got[from:to]))) {
			copy(got[from:to], want[from:to])
		}
	}
	if diff := compare.Lines(want, got); diff != "" {
		return fmt.Errorf("the writes differ (-want +got):\n%s", diff)
	}
	return nil
}

// Occurs returns an error unless as many lines contain text as times says, or with nil at least one.
func Occurs(what, text string, times *int, lines []string) error {
	matches := 0
	for _, line := range lines {
		if strings.Contains(line, text) {
			matches++
		}
	}
	problem := fmt.Sprintf("no %s contains %q", what, text)
	switch {
	case times == nil && matches > 0, times != nil && matches == *times:
		return nil
	case times != nil:
		problem = fmt.Sprintf("want %d of %s %q, got %d", *times, what, text, matches)
	}
	if len(lines) == 0 {
		return errors.New(problem + "; there was none at all")
	}
	return fmt.Errorf("%s; there were:\n%s", problem, trace.Indent(trace.Abridge(lines)...))
}
