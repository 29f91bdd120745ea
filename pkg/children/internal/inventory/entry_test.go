package inventory

import (
	"maps"
	"testing"
)

func TestARecordThatIsBehindForgetsNoJob(t *testing.T) {
	record := []Entry{{Set: "main", Jobs: map[string]Job{"ended": {"a", JobStarted}, "ahead": {"b", JobComplete}, "rerun": {"new", JobStarted}}}}
	annotation := []Entry{{Set: "main", Jobs: map[string]Job{
		"ended": {"a", JobFailed}, "ahead": {"b", JobStarted}, "rerun": {"old", JobComplete}, "later": {"c", JobComplete},
	}}}
	want := map[string]Job{"ended": {"a", JobFailed}, "ahead": {"b", JobComplete}, "rerun": {"new", JobStarted}, "later": {"c", JobComplete}}
	if got := union(record, annotation)[0].Jobs; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
