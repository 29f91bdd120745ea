package release

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
)

const fieldManager = "trimtab-release"

// sweep makes one pass over the cluster. It reports whether a reference went
// away, by its own doing or another's, in which case the pass proves nothing.
func (r *releaser) sweep(ctx context.Context) (changed bool, problems []string) {
	kinds, problems := r.cluster.Discover()
	found, unlisted := r.find(ctx, kinds)
	sweep := dependents.Sweep{Kinds: kinds, Chosen: r.chosen, FieldManager: fieldManager}
	if r.DryRun {
		sweep.Mode = dependents.Read
	}
	freed, failed := r.cluster.Free(ctx, sweep, found)
	for _, d := range freed {
		r.record(d)
	}
	return len(failed) < len(found), slices.Concat(problems, unlisted, failed)
}

// find falls back on the owners' namespaces. That proves nothing, but frees what a namespace's administrator can reach.
func (r *releaser) find(ctx context.Context, kinds []dependents.Kind) ([]dependents.Object, []string) {
	refers := func(o dependents.Object) bool { return slices.ContainsFunc(o.OwnerReferences, r.chosen) }
	return r.cluster.Find(ctx, kinds, refers, r.namespaces()...)
}

// chosen goes by UID, as the garbage collector does: a name may be another Application's.
func (r *releaser) chosen(ref metav1.OwnerReference) bool { return r.owners[ref.UID] != nil }
