package reconcilertest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
)

// Step is an [Action] or an [Expectation].
type Step interface{ unwrap() runner.Step }

// Steps is a list of steps.
type Steps = []Step

// unwrap has nil for a nil step.
func unwrap[S Step](steps []S) []*runner.Step {
	unwrapped := make([]*runner.Step, len(steps))
	for i, s := range steps {
		if Step(s) != nil {
			unwrapped[i] = new(s.unwrap())
		}
	}
	return unwrapped
}

// Action is a step that makes something happen. Its writes pass the admission handlers, and one that the server
// refuses fails the row.
type Action struct{ step runner.Step }

func (a Action) unwrap() runner.Step { return a.step }

// In makes the action happen in another cluster.
func (a Action) In(cluster string) Action {
	a.step.Cluster = cluster
	return a
}

// As shows admission handlers another user. The action keeps an administrator's permissions, as a member of system:masters.
func (a Action) As(user string, groups ...string) Action {
	a.step.User, a.step.Groups = user, groups
	return a
}

// Denied expects an admission handler or the server to refuse the action, with a message that contains text.
func (a Action) Denied(text string) Action {
	a.step.Denied = &text
	return a
}

// Requires names what must be so for the action to happen, with [Has], [Absent] or [Check]. Exploration leaves out a
// schedule that would move the action to a moment at which that is not so. In any other run it fails the row.
func (a Action) Requires(preconditions ...Expectation) Action {
	a.step.Requires = slices.Concat(a.step.Requires, unwrap(preconditions))
	return a
}

// Apply creates objects, or changes them as kubectl apply does: what the row gave before and now leaves out is removed,
// and what others have added stays. A status, if given, is stored too.
func Apply(objects ...runtime.Object) Action {
	return eachObject("apply", objects, (*cluster.Editor).Apply)
}

// SetStatus replaces the status of existing objects, as their own controller would.
func SetStatus(objects ...runtime.Object) Action {
	return eachObject("set the status of", objects, (*cluster.Editor).SetStatus)
}

// Delete deletes existing objects. Pods get no grace period, since no kubelet would end it.
func Delete(objects ...runtime.Object) Action {
	return eachObject("delete", objects, (*cluster.Editor).Delete)
}

// Change reads the object that obj names, calls change, and stores what that did to it, status included.
func Change[T reconciler.Object](obj T, change func(T)) Action {
	return eachObject("change", Objects{obj}, func(e *cluster.Editor, c *cluster.Client, d objects.Document) error {
		return e.Change(c, d, func(live *objects.Object) (before, after map[string]any, err error) {
			typed := kube.New[T]()
			if err = objects.DecodeInto(live, typed); err != nil {
				return nil, nil, err
			}
			if before, err = objects.FieldsOf(typed); err == nil {
				change(typed)
				after, err = objects.FieldsOf(typed)
			}
			return before, after, err
		})
	})
}

func eachObject(verb string, given Objects, act func(*cluster.Editor, *cluster.Client, objects.Document) error) Action {
	return Action{runner.Step{Verb: verb, Objects: given, Writes: true, Act: func(r *runner.Run, s *runner.Step) error {
		for _, d := range s.Docs {
			if err := act(r.Editor, r.Clusters.Admin(d.Cluster, s.User, s.Groups...), d); err != nil {
				return err
			}
		}
		return nil
	}}}
}

// Do is an action of your own. what tells of it in reports. It is called again for each fault schedule.
func Do(what string, do func(ctx context.Context, cluster *Cluster) error) Action {
	return Action{runner.Step{Verb: what, Act: func(r *runner.Run, s *runner.Step) error {
		return do(r.Context, &Cluster{r, s.Cluster, s.User, s.Groups})
	}}}
}

// Advance moves the clock. Requeues and retries happen at their own times.
func Advance(d time.Duration) Action {
	return Action{runner.Step{Verb: "advance the clock by " + d.String(), MovesClock: true, Act: func(r *runner.Run, _ *runner.Step) error {
		if d < 0 {
			return errors.New("the clock cannot go back")
		}
		r.Advance(d)
		return nil
	}}}
}

// Restart stops the controllers and builds them again, so that they lose all that they held in memory.
func Restart() Action {
	return Action{runner.Step{Verb: "restart", Act: func(r *runner.Run, _ *runner.Step) error {
		r.Restart()
		return nil
	}}}
}

// Forever is the Times of a [Request] that fails every match until [Heal].
const Forever = -1

// Request picks requests of the controllers and handlers to fail. An empty field matches everything, apart from Cluster.
type Request struct {
	// Verb is get, list, watch, create, update, patch, apply, delete or deletecollection.
	Verb                               string
	Kind, Namespace, Name, Subresource string
	// Cluster is empty for the one that the controllers run against.
	Cluster string
	// Call picks each [Call] whose description contains it, and no API request. The fields above then do not apply.
	Call string
	// Times is how many matches fail. The default is one.
	Times int
	// Err is the reply: a Status for an error of package k8s.io/apimachinery/pkg/api/errors, and otherwise a broken
	// connection. A call returns it as it is. The default is an internal server error.
	Err error

	_ [0]func() // Not comparable, so that fields of any type can be added.
}

// Fail makes later requests fail. The row fails if none ever matches.
func Fail(request Request) Action {
	return Action{runner.Step{Verb: "fail " + request.failure().String(), Act: func(r *runner.Run, s *runner.Step) error {
		armed := request.failure()
		armed.Cluster = cmp.Or(armed.Cluster, s.Cluster)
		r.Fail(armed)
		return nil
	}}}
}

// Heal ends every failure of [Fail] and [Row.Failing], and gives broken watches the time to resume.
func Heal() Action {
	return Action{runner.Step{Verb: "let requests succeed again", Act: func(r *runner.Run, _ *runner.Step) error {
		r.Heal()
		return nil
	}}}
}

func (q Request) failure() runner.Failure {
	return runner.Failure{
		Verb: q.Verb, Kind: q.Kind, Namespace: q.Namespace, Name: q.Name, Subresource: q.Subresource,
		Cluster: q.Cluster, Call: q.Call, Times: q.Times, Err: q.Err,
	}
}
