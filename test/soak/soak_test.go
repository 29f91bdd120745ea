//go:build linux

package soak

import (
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

var (
	seed   = flag.Uint64("soak.seed", 1, "the seed of the churn and the faults, or 0 for a random one")
	kills  = flag.Int("soak.kills", 5, "how many processes to kill")
	rounds = flag.Int("soak.rounds", 1, "how often to go through the other faults")
	long   = flag.Bool("soak.long", false, "let faults last, and wait for the timers that take up to a minute")
)

// killsPerCheck keeps a later restart, which reconciles everything, from fixing what an early one got wrong.
const killsPerCheck = 10

// A fault returns once it is over, with what shows that it took effect.
type fault func(*rand.Rand) (proof string, err error)

func TestSoak(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	t.Logf("seed %d", *seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to repeat: go test ./test/soak -v -timeout 0 -soak.seed=%d -soak.kills=%d -soak.rounds=%d -soak.long=%t", *seed, *kills, *rounds, *long)
		}
	})
	r := newRig(t)
	var empty baseline
	if *long {
		empty = r.baseline()
	}
	r.world.reset()
	r.converge()

	for left := *kills; left > 0; left -= killsPerCheck {
		saved := &backup{rig: r}
		r.suffer(r.withHooks(r.kill(min(left, killsPerCheck))), saved.take)
		r.suffer(saved.restoreDuring(r.handOver))
	}

	// No process ends from here on, so whatever a fault leaks stays to be seen.
	r.suffer(r.warmUp, r.rival)
	r.world.reset()
	r.converge()
	before := r.baseline()
	if *long {
		// Beside a freeze, the handover would reconcile again any key that the storm had lost.
		r.suffer(r.storm)
	}
	for round := range *rounds {
		r.suffer(r.storm, r.freeze, r.terminateNamespace, r.reinstallCRD(round), r.rotate(*long && round == 0))
		if *long {
			r.suffer(r.restartServer)
		}
		r.suffer(r.expireWatches)
	}
	r.world.reset()
	r.converge()
	r.returnTo(before)

	r.world.clear()
	r.converge()
	for _, name := range []string{hooked, restored, rivalled} {
		s := &scene{rig: r}
		s.awaitGone(namespaces, name)
		r.must(s.err)
	}
	if *long {
		r.goIdle(empty)
	}
	r.shutDown()
}

// suffer runs faults at once and under churn. The cluster must then converge.
func (r *rig) suffer(faults ...fault) {
	r.t.Helper()
	stop := r.world.churn()
	errs := make([]error, len(faults))
	var running sync.WaitGroup
	for i, f := range faults {
		random := r.fork()
		running.Go(func() {
			var proof string
			if proof, errs[i] = f(random); errs[i] == nil {
				r.logf("%s", proof)
			}
		})
	}
	running.Wait()
	stop()
	r.must(errors.Join(errs...))
	r.converge()
}

// warmUp has the processes make whatever they make on first use, which is no leak.
func (r *rig) warmUp(*rand.Rand) (string, error) {
	if err := r.awaitReady(); err != nil {
		return "", err
	}
	return "warmed up", r.awaitChanges(lasting(10, 100))
}

// lasting picks a figure for the form that is running.
func lasting[T int | time.Duration](short, full T) T {
	if *long {
		return full
	}
	return short
}
