package revision

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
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
type draft[T payload] struct {
	series
	// as returns the copy as it is under a number.
	as func(number int64) T
	// last is the number that the owner's status gives.
	last int64
	// floor, if set, is a number to stay above. It is asked only for a new copy.
	floor func() (int64, error)
	// extra are further labels.
	extra labels.Set
	// owned makes the copy go when its owner does.
	owned bool
}

// record returns the number that holds the draft. all is what the cache has under the series' labels.
func (d draft[T]) record(ctx context.Context, r *Reader, all []entry) (int64, error) {
	digest, size, err := d.as(0).digest()
	if err != nil {
		return 0, err
	}
	// settle tells whether a stored copy holds the draft, and if so spares the next reader a request.
	settle := func(e entry) (bool, error) {
		same, err := d.heldBy(ctx, r, e, digest)
		if same {
			r.recent.put(&opened{entry: e, value: d.as(numberOf(e)), size: size})
		}
		return same, err
	}

	var newest entry
	if own := d.own(all); len(own) > 0 {
		newest = own[0]
	}
	if d.last > 0 && (newest == nil || numberOf(newest) < d.last) {
		// Either the cache is behind, or the newest was deleted and an older one must not take its place.
		if newest, err = d.fetch(ctx, r, d.last); err != nil {
			return 0, err
		}
	}
	if newest != nil {
		if same, err := settle(newest); same || err != nil {
			return numberOf(newest), err
		}
	}

	number := d.last
	for _, e := range all {
		number = max(number, d.number(e.Name))
	}
	if d.floor != nil {
		floor, err := d.floor()
		if err != nil {
			return 0, err
		}
		number = max(number, floor)
	}
	for range maxSkips {
		number++
		created, err := d.create(ctx, r, number, digest)
		if err == nil {
			r.recent.put(&opened{entry: entryOf(created), value: d.as(number), size: size, run: ctx.Done()})
			return number, nil
		}
		if !apierrors.IsAlreadyExists(err) {
			return 0, err
		}
		taken, err := d.fetch(ctx, r, number)
		if err != nil {
			return 0, err
		}
		if taken != nil {
			if same, err := settle(taken); same || err != nil {
				return number, err
			}
		}
	}
	// A retry starts from the same number, so this is no Error: nothing that is watched changes when a stranger leaves.
	return 0, fmt.Errorf("the ControllerRevisions %s to %s belong to something else: delete one, or rename the %s",
		d.name(number-maxSkips+1), d.name(number), d.kind)
}

// heldBy tells whether a stored copy says what the draft does. It fails if the copy is of a later spec than the owner's.
func (d draft[T]) heldBy(ctx context.Context, r *Reader, e entry, digest string) (bool, error) {
	if e.Labels[labelDigest] == digest {
		return true, nil
	}
	uid, rest, _ := strings.Cut(e.Labels[labelSource], ".")
	if generation, _ := strconv.ParseInt(rest, 10, 64); uid == string(d.owner.GetUID()) && generation > d.owner.GetGeneration() {
		return false, fmt.Errorf("%s is of generation %d, which the cache does not show yet", e.Name, generation)
	}
	// Another release may have encoded the same thing differently.
	stored, err := load[T](ctx, r, e.Namespace, e.Name, d.has)
	if err != nil {
		if reasonOf(err) != "" {
			return false, nil
		}
		return false, err
	}
	again, _, err := stored.digest()
	return again == digest, err
}

// fetch asks the server, and returns nil if the series has no such copy.
func (s series) fetch(ctx context.Context, r *Reader, number int64) (entry, error) {
	stored, err := r.client.ControllerRevisions(s.owner.GetNamespace()).Get(ctx, s.name(number), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && !s.has(stored) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading revision %s: %w", s.name(number), err)
	}
	return entryOf(stored), nil
}

func (d draft[T]) create(ctx context.Context, r *Reader, number int64, digest string) (*appsv1.ControllerRevision, error) {
	data, err := seal(d.as(number))
	if err != nil {
		return nil, err
	}
	stored := &appsv1.ControllerRevision{Revision: number, Data: runtime.RawExtension{Raw: data}}
	stored.Name = d.name(number)
	stored.Labels = labels.Merge(labels.Merge(d.labels(), d.extra), labels.Set{
		labelNumber: strconv.FormatInt(number, 10), labelDigest: digest,
		labelSource: fmt.Sprintf("%s.%d", d.owner.GetUID(), d.owner.GetGeneration()),
	})
	if d.owned {
		stored.OwnerReferences = []metav1.OwnerReference{d.reference()}
	}
	stored, err = r.client.ControllerRevisions(d.owner.GetNamespace()).Create(ctx, stored, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, errorf(NamespaceTerminating, "namespace %s is being deleted", d.owner.GetNamespace())
	}
	if err != nil {
		return nil, fmt.Errorf("storing %s: %w", d.name(number), err)
	}
	return stored, nil
}

func (s series) reference() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: s.kind, Name: s.owner.GetName(), UID: s.owner.GetUID(), Controller: new(true),
	}
}
