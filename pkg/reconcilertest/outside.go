package reconcilertest

import (
	"context"
	"encoding/json"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
)

// Access says whether a [Call] can change the system that it goes to.
type Access bool

// The two sorts of call.
const (
	Read  Access = false
	Write Access = true
)

// Call makes a fake's method take part in the row as an API request does. It shows in reports and in [Writes] as
// "call WHAT", [Fail] can make it fail, and exploration fails it. A Write also counts for [Idempotent], commits with
// a lost reply, and is followed by a crash.
//
// what starts with a verb, such as "create bucket logs". do is the fake's own work, and is not called if the call is
// to fail. ctx is the reconcile's, or else the one that [Options.Context] was given. With any other, such as that of
// [Do] or [Check], Call only calls do.
func Call(ctx context.Context, access Access, what string, do func() error) error {
	return runner.Call(ctx, access == Write, what, do)
}

// Track has exploration compare the state of a fake at the end of each run, as it does the cluster's objects. Call it
// in [Options.Context]. The state is compared as JSON, so it should hold what the outside system stores, in exported
// fields, and no count of calls. name is one word, and is the kind in [Options.Ignore], whose paths start with "state".
func Track[T any](ctx context.Context, name string, state func() T) {
	runner.Track(ctx, name, func() ([]byte, error) { return json.Marshal(state()) })
}
