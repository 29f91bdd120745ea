package explore

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

const (
	// maxFaults is the most that a combination has.
	maxFaults = 4
	// maxBases bounds the passing schedules that are kept to add a fault to.
	maxBases = 256
	// batch is how many schedules are drawn at a time. It is fixed, so that a seed gives the same ones on any machine.
	batch = 16
)

// search spends the budget on combinations. Each adds one fault to a schedule that has passed, so that it can strike
// the retry that an earlier fault caused.
func (e *explorer) search(singles []fault) []capture.Failure {
	random := rand.New(rand.NewPCG(e.Seed, 0))
	combinable := slices.DeleteFunc(slices.Clone(singles), func(f fault) bool { return f.AltersSteps() || f.Request != "" })
	bases, tried := []*outcome{e.clean}, map[string]bool{}
	for deadline := time.Now().Add(e.Budget); time.Now().Before(deadline); {
		var schedules [][]fault
		for draws := 0; len(schedules) < batch && draws < 100*batch; draws++ {
			faults := e.extend(random, bases[random.IntN(len(bases))], combinable)
			if name := (runner.Schedule{Faults: faults}).Name(); len(faults) > 0 && !tried[name] {
				tried[name], schedules = true, append(schedules, faults)
			}
		}
		if len(schedules) == 0 {
			break
		}
		trials := e.tryAll(schedules)
		if causes := e.confirm(trials); len(causes) > 0 {
			for _, group := range causes {
				group[0] = e.shrink(group[0])
			}
			return e.reportCauses(causes, len(singles)+len(tried))
		}
		for _, t := range trials {
			switch {
			case t.Impossible || len(t.Schedule.Faults) == maxFaults:
			case len(bases) < maxBases:
				bases = append(bases, t.outcome)
			default:
				bases[1+random.IntN(maxBases-1)] = t.outcome
			}
		}
	}
	e.notef("%d combinations of faults pass, with %s=%d", len(tried), SeedVariable, e.Seed)
	return nil
}

// extend returns a base's faults and one more, or nil if the one that it drew does not fit.
func (e *explorer) extend(random *rand.Rand, base *outcome, combinable []fault) []fault {
	var choices []fault
	switch random.IntN(5) {
	case 0:
		choices = []fault{reordering(uint64(random.Uint32()))}
	case 1:
		choices = slices.Clone(combinable)
	default:
		choices = requestFaults(base.Requests)
	}
	if choices = e.unwaived(choices); len(choices) == 0 {
		return nil
	}
	next := choices[random.IntN(len(choices))]
	holdsEvents := func(f fault) bool { return f.Rule == trace.SurvivesLag || f.Rule == trace.SurvivesStaleStart }
	if slices.ContainsFunc(base.Schedule.Faults, func(f fault) bool {
		return f.Request == next.Request && (f.Request != "" || holdsEvents(f) == holdsEvents(next))
	}) {
		return nil
	}
	return append(slices.Clone(base.Schedule.Faults), next)
}

// shrink drops faults from a failed schedule for as long as it still fails.
func (e *explorer) shrink(t *trial) *trial {
	faults := t.Schedule.Faults
	for i := 0; i < len(faults) && len(faults) > 1; i++ {
		if shorter := e.try(slices.Delete(slices.Clone(faults), i, i+1)); shorter.failed() {
			return e.shrink(shorter)
		}
	}
	return t
}
