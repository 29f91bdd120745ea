package uninstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/internal/process/policyreport"
)

const (
	fieldManager = "trimtab-uninstall"
	pollEvery    = 250 * time.Millisecond
)

// Options configure an [Uninstaller].
type Options struct {
	// Namespace is the system namespace.
	Namespace string
	// AbandonRollouts goes ahead in the middle of a rollout.
	AbandonRollouts bool
	// SkipGroups are API groups that are not searched, such as that of an aggregated API that is down.
	SkipGroups []string
	// Timeout bounds each wait.
	Timeout time.Duration
	// Progress is told of each step.
	Progress func(format string, args ...any)
}

// Plan says what an uninstall would do.
type Plan struct {
	// Objects are those of Trimtab's kinds, which go with their CRDs.
	Objects []dependents.Ref `json:"objects"`
	// Installation is the rest of what is deleted.
	Installation []dependents.Ref `json:"installation"`
	// Released are the objects that stay, and lose their ties to Trimtab.
	Released []dependents.Ref `json:"released"`
	// Remote is what stays in other clusters.
	Remote   []Delivery `json:"remote,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	// Problems are the reasons why it must not begin.
	Problems []string `json:"problems,omitempty"`
	// Identity is the UIDs of the CRDs, which tell this installation from any other.
	Identity []string `json:"-"`
}

// Empty reports whether there is nothing to do.
func (p Plan) Empty() bool { return len(p.Objects)+len(p.Installation)+len(p.Released) == 0 }

// Uninstaller works on one cluster.
type Uninstaller struct {
	Options
	cluster *dependents.Client
	dynamic dynamic.Interface
	leases  *policyreport.Lister
	// parts is the installation as Plan found it, in the order of deletion.
	parts []part
}

// New makes no request.
func New(config *rest.Config, opts Options) (u *Uninstaller, err error) {
	u = &Uninstaller{Options: opts}
	if u.cluster, err = dependents.NewClient(config); err != nil {
		return nil, err
	}
	if u.dynamic, err = dynamic.NewForConfig(u.cluster.Config); err != nil {
		return nil, err
	}
	u.leases, err = policyreport.NewLister(u.cluster.Config, "")
	return u, err
}

// Plan changes nothing. It has the server judge each change as a dry run, so that a refusal comes before
// the first change.
func (u *Uninstaller) Plan(ctx context.Context) (Plan, error) {
	var p Plan
	if err := u.findInstallation(ctx, &p); err != nil {
		return Plan{}, err
	}
	owners, err := u.owners(ctx)
	if err != nil {
		return Plan{}, err
	}
	u.describe(&p, owners)
	for _, skipped := range u.SkipGroups {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the API group %s is not searched: any object of it that an Application or binding made "+
			"will be garbage collected once the group is served again", skipped))
	}
	released, problems := u.sweep(ctx, owners, dependents.Rehearse)
	released = slices.DeleteFunc(released, func(o dependents.Object) bool { return o.Kind.Resource.Group == group })
	p.Released, p.Objects, p.Installation = refs(released), refs(objectsOf(owners)), refs(u.installed())
	p.Problems = slices.Concat(p.Problems, problems, u.rehearse(ctx, owners))
	if len(p.Problems) == 0 {
		if p.Problems, err = u.outsiders(ctx); err != nil {
			return Plan{}, err
		}
	}
	slices.Sort(p.Problems)
	return p, ctx.Err()
}

// Save is given objects, ready to be applied again, just before they are deleted. They stay if it fails.
type Save func([]*unstructured.Unstructured) error

// Run uninstalls, after a Plan that had no problem. save may be nil.
func (u *Uninstaller) Run(ctx context.Context, save Save) error {
	u.Progress("Stopping the controller and the webhook...")
	if err := u.stop(ctx); err != nil {
		return err
	}
	// This comes early, so that every API server has long taken it up when the kinds are last listed.
	stillClosed, err := u.closeKinds(ctx, nil)
	if err != nil {
		return err
	}
	u.Progress("Releasing what they made...")
	if err := u.release(ctx); err != nil {
		return err
	}
	u.Progress("Deleting the roles, accounts and Services...")
	if err := u.deleteSupporting(ctx); err != nil {
		return err
	}
	u.Progress("Deleting the objects of Trimtab's kinds, and the CRDs...")
	if err := u.deleteOwners(ctx, save); err != nil {
		return err
	}
	if err := stillClosed(); err != nil {
		return err
	}
	return u.deleteCRDs(ctx)
}

// await polls until nothing is pending.
func (u *Uninstaller) await(ctx context.Context, pending func() ([]string, error)) error {
	var last []string
	var failure error
	err := wait.PollUntilContextTimeout(ctx, pollEvery, u.Timeout, true, func(context.Context) (bool, error) {
		last, failure = pending()
		return len(last) == 0, failure
	})
	if err == nil || failure != nil || ctx.Err() != nil {
		return err
	}
	for i := range last {
		last[i] = fmt.Sprintf("after %s, %s", u.Timeout, last[i])
	}
	return joined(last)
}

func joined(problems []string) error {
	var errs []error
	for _, problem := range slices.Sorted(slices.Values(problems)) {
		errs = append(errs, errors.New(problem))
	}
	return errors.Join(errs...)
}

func refs(objs []dependents.Object) []dependents.Ref {
	all := make([]dependents.Ref, len(objs))
	for i, o := range objs {
		all[i] = o.Ref()
	}
	slices.SortFunc(all, func(a, b dependents.Ref) int { return cmp.Compare(a.String(), b.String()) })
	return all
}

// lingering says why an object that was deleted is still there.
func lingering(o dependents.Object) string {
	return fmt.Sprintf("%s is still held by the finalizers [%s]: let their controllers finish, or remove them",
		o.Ref(), strings.Join(o.Finalizers, ", "))
}
