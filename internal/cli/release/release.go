package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
)

// maxPasses bounds the contest with a writer that keeps undoing the release.
const maxPasses = 10

// Options choose the Applications.
type Options struct {
	// Namespace is empty for every namespace, and Name for every Application.
	Namespace, Name string
	// DryRun only reads, and reports what would change.
	DryRun bool
	// Patience is how long a controller gets to confirm that addOwnerRef is off.
	Patience time.Duration
}

// Report says what was changed, or would be.
type Report struct {
	Applications []*Application `json:"applications"`
	// Problems are the reasons why deleting the Applications may still collect something.
	Problems []string `json:"problems,omitempty"`
}

// Application is one Application's part of a report.
type Application struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// TurnedOff means that addOwnerRef was on.
	TurnedOff bool `json:"turnedOff"`
	// Unconfirmed means that no controller has reported on the present spec.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Released are the objects that referred to it.
	Released []dependents.Ref `json:"released"`
}

func (a *Application) String() string { return "Application " + a.Namespace + "/" + a.Name }

type releaser struct {
	Options
	dynamic dynamic.Interface
	cluster *dependents.Client
	// owners are the Applications whose references are being removed.
	owners map[types.UID]*Application
	// adopting is set if one of them had addOwnerRef on when it was chosen.
	adopting bool
	report   Report
}

// Run releases the chosen Applications. After an error nothing has been
// changed; any later failure is one of the report's problems.
func Run(ctx context.Context, config *rest.Config, opts Options) (Report, error) {
	r, err := newReleaser(config, opts)
	if err != nil {
		return Report{}, err
	}
	if err := r.choose(ctx); err != nil {
		return Report{}, err
	}
	before := r.findBefore(ctx)
	problems := r.converge(ctx)
	if ctx.Err() != nil {
		r.report.Problems, problems = nil, []string{"interrupted before the release was verified; run it again"}
	}
	r.report.Problems = append(r.report.Problems, problems...)
	if len(r.report.Problems) == 0 {
		for _, d := range before {
			r.record(d)
		}
	}
	slices.Sort(r.report.Problems)
	r.report.Problems = slices.Compact(r.report.Problems)
	for _, app := range r.report.Applications {
		slices.SortFunc(app.Released, func(a, b dependents.Ref) int { return cmp.Compare(a.String(), b.String()) })
		app.Released = slices.Compact(app.Released)
	}
	return r.report, nil
}

func newReleaser(config *rest.Config, opts Options) (r *releaser, err error) {
	r = &releaser{Options: opts, owners: map[types.UID]*Application{}, report: Report{Applications: []*Application{}}}
	if r.cluster, err = dependents.NewClient(config); err != nil {
		return nil, err
	}
	r.dynamic, err = dynamic.NewForConfig(r.cluster.Config)
	return r, err
}

// findBefore finds the dependents while addOwnerRef is still on. Once it is off a running controller removes their
// references before a sweep does, and the report would leave them out. What cannot be read is the sweep's to report.
func (r *releaser) findBefore(ctx context.Context) []dependents.Object {
	if r.DryRun || !r.adopting {
		return nil
	}
	kinds, _ := r.cluster.Discover()
	found, _ := r.find(ctx, kinds)
	return found
}

// record reports an object as released from each chosen Application that it referred to.
func (r *releaser) record(d dependents.Object) {
	for _, ref := range d.OwnerReferences {
		if app := r.owners[ref.UID]; app != nil {
			app.Released = append(app.Released, d.Ref())
		}
	}
}

// converge sweeps until a pass changes nothing, and returns that pass's problems.
func (r *releaser) converge(ctx context.Context) []string {
	r.turnOff(ctx)
	for range maxPasses {
		if len(r.owners) == 0 || ctx.Err() != nil {
			return nil
		}
		if r.DryRun {
			_, problems := r.sweep(ctx)
			return problems
		}
		r.awaitController(ctx)
		changed, problems := r.sweep(ctx)
		if turnedOffAgain := r.turnOff(ctx); !changed && !turnedOffAgain {
			return problems
		}
	}
	return []string{fmt.Sprintf("after %d passes something still adds references or turns addOwnerRef on; "+
		"stop the old controller and any tool that re-applies the Applications", maxPasses)}
}

// namespaces lists those that hold the owners.
func (r *releaser) namespaces() []string {
	set := map[string]bool{}
	for _, app := range r.owners {
		set[app.Namespace] = true
	}
	return slices.Sorted(maps.Keys(set))
}
