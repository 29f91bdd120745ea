package release

import "testing"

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
