package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// outside records a run's calls to other systems, and holds the states of their fakes.
type outside struct {
	*wire
	mu     sync.Mutex
	states map[string]func() ([]byte, error)
}

// The context keys of a run's *outside, of the *process that a context belongs to, and of the row's own functions.
type (
	outsideKey struct{}
	processKey struct{}
	rowKey     struct{}
)

// Track adds the state of a fake to what the run that ctx belongs to compares. Outside a run it does nothing.
func Track(ctx context.Context, name string, state func() ([]byte, error)) {
	if o, ok := ctx.Value(outsideKey{}).(*outside); ok {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.states[name] = state
	}
}

// Call makes a call to an outside system, under the faults of the run that ctx belongs to, if any.
func Call(ctx context.Context, write bool, what string, do func() error) error {
	o, ok := ctx.Value(outsideKey{}).(*outside)
	if !ok || ctx.Value(rowKey{}) != nil {
		return do()
	}
	// A fake whose methods take no context passes the one that it was made with.
	p, _ := ctx.Value(processKey{}).(*process)
	if current := o.current.Load(); p == nil && current != nil {
		p = current.process
	}
	switch {
	case p == nil || p.client != cluster.ControllersClient:
		return do()
	case p.dead.Load():
		return errStopped
	}
	q := trace.Request{Call: cmp.Or(strings.TrimSpace(what), "unnamed"), Write: write}
	o.begin(&q)
	outcome, err := o.exchange(p, &q, do)
	o.trace.Record(q, outcome)
	return err
}

func (o *outside) exchange(p *process, q *trace.Request, do func() error) (outcome string, err error) {
	if err := o.injector.induced(apiserver.Request{}, *q); err != nil {
		return toldInduced, err
	}
	effect := o.injector.strike(*q)
	if effect == trace.SurvivesFailures {
		return toldFailure, errors.New("a fault made this call fail")
	}
	err = do()
	q.Accepted, q.Changed = err == nil, q.Write
	switch {
	case effect == trace.SurvivesCrashes:
		p.dead.Store(true)
		return toldCrash, errStopped
	case effect == trace.SurvivesTimeouts:
		return toldTimeout, fmt.Errorf("a fault hid the outcome of this call: %w", context.DeadlineExceeded)
	case err != nil:
		return ": " + err.Error(), err
	}
	return "", nil
}

// addStates puts the state of each fake beside those of the objects.
func (o *outside) addStates(into compare.State, mask compare.Mask) error {
	o.mu.Lock()
	states := maps.Clone(o.states)
	o.mu.Unlock()
	for name, state := range states {
		var value any
		data, err := state()
		if err == nil {
			err = kjson.Unmarshal(data, &value)
		}
		if err != nil {
			return fmt.Errorf("the state of %s: %w", name, err)
		}
		into.Add(compare.Outside+" "+name, mask.Fields(map[string]any{"state": value}))
	}
	return nil
}
