package reconcilertest

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/workloads"
)

// PodState is what a pod's containers are doing.
type PodState string

// The states that [Pods] can put a running pod into.
const (
	Ready     PodState = "ready"
	Unready   PodState = "unready"
	Succeeded PodState = "succeeded"
	Failed    PodState = "failed"
)

// Pods puts the running pods of Deployments, StatefulSets or Jobs, or single Pods, into a state. An object with no
// name stands for all of its kind and namespace. It needs [Options.Workloads], whose stand-ins then react as the real
// controllers would: a Job completes, or replaces its failed pods until its backoffLimit is exceeded.
func Pods(state PodState, of ...runtime.Object) Action {
	return Action{runner.Step{Verb: fmt.Sprintf("mark as %s the pods of", state), Objects: of, Act: func(r *runner.Run, s *runner.Step) error {
		switch {
		case r.Workloads() == nil:
			return errors.New("the table has no stand-ins: set Options.Workloads")
		case len(s.Docs) == 0:
			return errors.New("it names no object")
		case !slices.Contains([]PodState{Ready, Unready, Succeeded, Failed}, state):
			return fmt.Errorf("there is no state %q", state)
		}
		for _, d := range s.Docs {
			if err := r.Workloads().SetPods(r.Context, r.Editor.Place(d), workloads.State(state)); err != nil {
				return err
			}
		}
		return nil
	}}}
}
