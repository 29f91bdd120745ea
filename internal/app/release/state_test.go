package release

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/render"
)

func TestWhichOperationAChangeIs(t *testing.T) {
	var s state
	for _, step := range []struct {
		why, input  string
		appRevision int64
		isRollback  bool
		want        operation
	}{
		{"the first delivery", "a", 1, false, install},
		{"another component's change", "a", 2, false, ""},
		{"new values", "b", 3, false, upgrade},
		{"the old values, written again", "a", 4, false, upgrade},
		{"trimtab rollback", "b", 5, true, rollback},
		{"a source's change under that revision", "c", 5, true, upgrade},
		{"an earlier pin", "a", 2, false, rollback},
	} {
		var got operation
		if s.begin(step.input, step.appRevision, step.isRollback) {
			got = s.Operation
		}
		if s.enter(done); got != step.want {
			t.Errorf("%s: got %q, want %q", step.why, got, step.want)
		}
	}
}

func TestARestoreElsewhereRemembersEveryHook(t *testing.T) {
	in := func(namespace string) state {
		hooks := func() progress {
			return progress{
				Completed: []render.Lookup{{Kind: "Job", Namespace: namespace, Name: "migrate"}, {Kind: "Job", Namespace: "third", Name: "notify"}},
				Failure:   &failure{Hook: render.Lookup{Kind: "Job", Namespace: namespace, Name: "check"}},
			}
		}
		return state{Namespace: namespace, progress: hooks(), Canary: &canary{progress: hooks()}}
	}
	got := in("old")
	got.moveTo("new")
	if diff := cmp.Diff(in("new"), got, cmp.AllowUnexported(state{}, canary{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
