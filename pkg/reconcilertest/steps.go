package reconcilertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Step is an [Action] or an [Expectation].
type Step interface{ unwrap() step }

// Steps is a list of steps.
type Steps = []Step

// step is either sort of step. A plan holds its own copy, with the documents loaded.
type step struct {
	verb    string
	objects Objects
	docs    []document

	act func(*run, *step) error
	// writes marks an action that only changes objects, and so can happen while the controllers are not looking.
	writes, movesClock bool
	cluster, user      string
	groups             []string
	denied             *string

	verify func(*run, *step, mark) error
	// history marks an expectation about what happened, which faults are bound to change.
	history bool
	// counted marks an expectation that looks for text, as often as times says.
	counted bool
	text    string
	times   *int
}

func (s *step) String() string {
	names := make([]string, len(s.docs))
	for i, d := range s.docs {
		names[i] = d.String()
	}
	return strings.TrimSpace(s.verb + " " + strings.Join(names, ", "))
}

// Action is a step that makes something happen. Its writes pass the admission handlers, and one that the server
// refuses fails the row.
type Action struct{ step step }

func (a Action) unwrap() step { return a.step }

// In makes the action happen in another cluster.
func (a Action) In(cluster string) Action {
	a.step.cluster = cluster
	return a
}

// As shows admission handlers another user. The action keeps an administrator's rights, as a member of system:masters.
func (a Action) As(user string, groups ...string) Action {
	a.step.user, a.step.groups = user, groups
	return a
}

// Denied expects an admission handler or the server to refuse the action, with a message that contains text.
func (a Action) Denied(text string) Action {
	a.step.denied = &text
	return a
}

// Apply creates objects, or changes them as kubectl apply does: what the row gave before and now leaves out is removed,
// and what others have added stays. A status, if given, is stored too.
func Apply(objects ...runtime.Object) Action { return eachObject("apply", objects, (*run).apply) }

// SetStatus replaces the status of existing objects, as their own controller would.
func SetStatus(objects ...runtime.Object) Action {
	return eachObject("set the status of", objects, (*run).setStatus)
}

// Delete deletes existing objects. Pods get no grace period, since no kubelet would end it.
func Delete(objects ...runtime.Object) Action { return eachObject("delete", objects, (*run).delete) }

// Change reads the object that obj names, calls change, and stores what that did to it, status included.
func Change[T reconciler.Object](obj T, change func(T)) Action {
	return eachObject("change", Objects{obj}, func(r *run, c *Cluster, d document) error {
		return r.change(c, d, func(live *object) (before, after map[string]any, err error) {
			typed := kube.New[T]()
			if err = decodeInto(live, typed); err != nil {
				return nil, nil, err
			}
			if before, err = fieldsOf(typed); err == nil {
				change(typed)
				after, err = fieldsOf(typed)
			}
			return before, after, err
		})
	})
}

func eachObject(verb string, objects Objects, act func(*run, *Cluster, document) error) Action {
	return Action{step{verb: verb, objects: objects, writes: true, act: func(r *run, s *step) error {
		for _, d := range s.docs {
			if err := act(r, &Cluster{r, d.cluster, s.user, s.groups}, d); err != nil {
				return err
			}
		}
		return nil
	}}}
}

// Do is an action of your own. what tells of it in reports. It is called again for each fault schedule.
func Do(what string, do func(ctx context.Context, cluster *Cluster) error) Action {
	return Action{step{verb: what, act: func(r *run, s *step) error {
		return do(r.ctx, &Cluster{r, s.cluster, s.user, s.groups})
	}}}
}

// Advance moves the clock. Requeues and retries run at the times at which they fall due.
func Advance(d time.Duration) Action {
	return Action{step{verb: "advance the clock by " + d.String(), movesClock: true, act: func(r *run, _ *step) error {
		if d < 0 {
			return errors.New("the clock cannot go back")
		}
		r.advance(d)
		return nil
	}}}
}

// Restart stops the controllers and builds them anew, so that they lose all that they held in memory.
func Restart() Action {
	return Action{step{verb: "restart", act: func(r *run, _ *step) error {
		r.stop(r.controllers)
		return r.startControllers()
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
	// Times is how many matches fail. The default is one.
	Times int
	// Err is the reply: a Status for an error of package k8s.io/apimachinery/pkg/api/errors, and otherwise a broken
	// connection. The default is an internal server error.
	Err error

	_ [0]func() // Not comparable, so that fields of any type can be added.
}

// Fail makes later requests fail. The row fails if none ever matches.
func Fail(request Request) Action {
	return Action{step{verb: "fail " + request.describe(), act: func(r *run, s *step) error {
		armed := request
		armed.Cluster = cmp.Or(armed.Cluster, s.cluster)
		r.arm(armed)
		return nil
	}}}
}

// Heal ends every failure of [Fail] and [Row.Failing], and gives broken watches the time to resume.
func Heal() Action {
	return Action{step{verb: "let requests succeed again", act: func(r *run, _ *step) error {
		r.heal()
		return nil
	}}}
}

func (q Request) describe() string {
	what := identity{cluster: q.Cluster, namespace: q.Namespace, name: q.Name}
	what.kind.Kind = cmp.Or(q.Kind, "any kind")
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", cmp.Or(q.Verb, "any request for"), what, q.Subresource))
}
