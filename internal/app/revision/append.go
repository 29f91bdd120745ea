package revision

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// maxSkips is how many names in a row may belong to others.
const maxSkips = 20

// draft is a copy that is stored unless the newest of its series says the same.
type draft[T payload[T]] struct {
	series
	// as returns the copy as it is under a number.
	as func(number int64) T
	// last is the number that the owner's status gives.
	last int64
	// floor, if set, is a number to stay above. It is asked only for a new copy.
	floor func() (int64, error)
	// origin, if set, is asked only for a new copy.
	origin func() (Origin, error)
	// extra are further labels.
	extra labels.Set
	// annotations are for the owner, beside annotationLatest.
	annotations map[string]string
	// owned makes the copy go when its owner does.
	owned bool
}

// record returns the copy that holds the draft, and its number. all is what the cache has under the series' labels.
func (d draft[T]) record(ctx context.Context, r *Reader, all []entry) (value T, number int64, err error) {
	e, value, err := d.findOrCreate(ctx, r, all)
	if err != nil {
		return value, 0, err
	}
	return value, numberOf(e), d.setLatest(ctx, r, e, d.annotations)
}

func (d draft[T]) findOrCreate(ctx context.Context, r *Reader, all []entry) (_ entry, value T, err error) {
	digest, size, err := d.as(0).digest()
	if err != nil {
		return nil, value, err
	}
	var newest entry
	if own := d.own(all); len(own) > 0 {
		newest = own[0]
	}
	if last := max(d.last, d.latest().number); last > 0 && (newest == nil || numberOf(newest) < last) {
		// Either the cache is behind, or the newest is gone and an older one must not take its place.
		if newest, err = d.fetch(ctx, r, last); err != nil {
			return nil, value, err
		}
	}
	if value, same, err := d.heldBy(ctx, r, newest, digest, size); same || err != nil {
		return newest, value, err
	}

	first, err := d.next(all, digest)
	if err != nil {
		return nil, value, err
	}
	for number := first; number < first+maxSkips; number++ {
		created, err := d.create(ctx, r, number, digest)
		if err == nil {
			value = described(d.as(number), created)
			r.recent.put(&opened{entry: created, value: value, size: size, done: ctx.Done()})
			return created, value, nil
		}
		if !apierrors.IsAlreadyExists(err) {
			return nil, value, err
		}
		taken, err := d.fetch(ctx, r, number)
		if err != nil {
			return nil, value, err
		}
		if value, same, err := d.heldBy(ctx, r, taken, digest, size); same || err != nil {
			return taken, value, err
		}
	}
	// This is not an Error, so that it is retried: nothing that is watched changes when such an object is deleted.
	return nil, value, fmt.Errorf("the StoredRevisions %s to %s belong to something else: delete one, or rename the %s",
		d.name(first), d.name(first+maxSkips-1), d.kind)
}

// next returns the number for a new copy.
func (d draft[T]) next(all []entry, digest string) (int64, error) {
	taken := d.last
	for _, e := range all {
		taken = max(taken, d.number(e.Name))
	}
	if d.floor != nil {
		floor, err := d.floor()
		if err != nil {
			return 0, err
		}
		taken = max(taken, floor)
	}
	latest := d.latest()
	if latest.number > taken && latest.digest == shortDigest(digest) {
		// The owner was restored before this copy. The same content keeps its number, which templates can see.
		return latest.number, nil
	}
	return max(taken, latest.number) + 1, nil
}

// heldBy reports whether a stored copy, which may be nil, stands for the draft, and returns it. It fails if the copy is
// of a later spec than the owner's.
func (d draft[T]) heldBy(ctx context.Context, r *Reader, e entry, digest string, size int) (value T, same bool, err error) {
	if e == nil {
		return value, false, nil
	}
	if e.Labels[labelDigest] == digest {
		value = described(d.as(numberOf(e)), e)
		// This spares the next reader a request.
		r.recent.put(&opened{entry: e, value: value, size: size})
		return value, true, nil
	}
	uid, rest, _ := strings.Cut(e.Labels[labelSource], ".")
	if generation, _ := strconv.ParseInt(rest, 10, 64); uid == string(d.owner.GetUID()) && generation > d.owner.GetGeneration() {
		return value, false, fmt.Errorf("%s is of generation %d, which the cache does not show yet", e.Name, generation)
	}
	// Another release may have encoded the same thing differently, or have had other built-ins.
	value, err = load[T](ctx, r, e.Namespace, e.Name, d.has)
	if reasonOf(err) != "" {
		return value, false, nil
	}
	return value, err == nil && d.as(0).Matches(value), err
}

// fetch asks the server, and returns nil if the series has no such copy.
func (s series) fetch(ctx context.Context, r *Reader, number int64) (entry, error) {
	stored, err := r.client.get(ctx, s.owner.GetNamespace(), s.name(number))
	if apierrors.IsNotFound(err) || err == nil && !s.has(stored) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading revision %s: %w", s.name(number), err)
	}
	return entryOf(stored), nil
}

func (d draft[T]) create(ctx context.Context, r *Reader, number int64, digest string) (entry, error) {
	data, err := seal(d.as(number))
	if err != nil {
		return nil, err
	}
	var origin Origin
	if d.origin != nil {
		if origin, err = d.origin(); err != nil {
			return nil, err
		}
	}
	origin.Created = time.Now()
	stored := &v1alpha1.StoredRevision{Revision: number, Data: runtime.RawExtension{Raw: data}}
	stored.Name, stored.Annotations = d.name(number), origin.annotations()
	annotateCharts(stored.Annotations, d.as(number))
	stored.Labels = labels.Merge(labels.Merge(d.labels(), d.extra), labels.Set{
		labelNumber: strconv.FormatInt(number, 10), labelDigest: digest, labelSource: sourceOf(d.owner),
	})
	d.latest().relabel(stored)
	if d.owned {
		stored.OwnerReferences = []metav1.OwnerReference{d.reference()}
	}
	stored, err = r.client.Trimtab.StoredRevisions(d.owner.GetNamespace()).Create(ctx, stored, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, errorf(NamespaceTerminating, "namespace %s is being deleted", d.owner.GetNamespace())
	}
	if err != nil {
		return nil, fmt.Errorf("storing %s: %w", d.name(number), err)
	}
	return entryOf(stored), nil
}

func (s series) reference() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: s.kind, Name: s.owner.GetName(), UID: s.owner.GetUID(), Controller: new(true),
	}
}
