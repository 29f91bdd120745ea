package children

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// maxInventory is a quarter of what an object's annotations may take together.
const maxInventory = 64 << 10

// place is where to look for an owner's children. An inventory holds places and not names, so it stays the same while
// children come and go. An empty namespace is all of them, or none.
type place struct {
	kind      schema.GroupVersionKind
	namespace string
}

// same ignores the version, since every version shows the same objects.
func (p place) same(other place) bool {
	return p.kind.GroupKind() == other.kind.GroupKind() && p.namespace == other.namespace
}

func (p place) String() string {
	return strings.TrimSpace(p.kind.GroupVersion().String() + " " + p.kind.Kind + " " + p.namespace)
}

func (p place) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *place) UnmarshalText(text []byte) error {
	version, rest, _ := strings.Cut(string(text), " ")
	kind, namespace, _ := strings.Cut(rest, " ")
	*p = place{schema.FromAPIVersionAndKind(version, kind), namespace}
	return p.check()
}

// check refuses what could not be part of a request's path.
func (p place) check() error {
	if p.kind.Kind == "" || len(validation.IsDNS1123Label(p.kind.Version)) > 0 ||
		p.kind.Group != "" && len(validation.IsDNS1123Subdomain(p.kind.Group)) > 0 {
		return fmt.Errorf("apiVersion %q and kind %q name no kind", p.kind.GroupVersion(), p.kind.Kind)
	}
	if p.namespace != "" && len(validation.IsDNS1123Label(p.namespace)) > 0 {
		return fmt.Errorf("%q cannot name a namespace", p.namespace)
	}
	return nil
}

// record is what a later process needs to find and remove the children of one set in one cluster.
type record struct {
	Set     string  `json:"set"`
	Cluster string  `json:"cluster,omitempty"`
	Account string  `json:"as,omitempty"`
	Places  []place `json:"kinds,omitempty"`
}

func (f *family) inventoryOf(owner metav1.Object) ([]record, error) {
	text := owner.GetAnnotations()[f.key]
	if text == "" {
		return nil, nil
	}
	var records []record
	err := json.Unmarshal([]byte(text), &records)
	for _, r := range records {
		if err == nil && r.Account != "" {
			err = checkAccount(r.Account)
		}
	}
	if err != nil {
		return nil, reconciler.Permanent(fmt.Errorf("the annotation %s cannot be read: %w; restore it, or remove it to forget "+
			"the children that are not listed now", f.key, err))
	}
	return records, nil
}

func (j *job) isMine(r record) bool { return r.Set == j.def.name && r.Cluster == j.cluster }

// store makes places the job's record, and adds or removes the finalizer in the same write. keep asks for a record even
// if it has no places.
func (j *job) store(ctx context.Context, places []place, keep bool) error {
	if keep = keep || len(places) > 0; !keep && !j.finalizer && j.recorded.Set == "" && !j.orphans {
		return nil
	}
	places = slices.SortedFunc(slices.Values(places), func(a, b place) int { return cmp.Compare(a.String(), b.String()) })
	mine := record{j.def.name, j.cluster, j.account, places}

	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	subject := j.state.run.Subject
	current := subject.Object()
	all, err := j.inventoryOf(current)
	if err != nil {
		return err
	}
	if all = slices.DeleteFunc(all, j.isMine); keep {
		all = append(all, mine)
	}
	text, err := encodeInventory(all)
	if err != nil {
		return err
	}
	has := slices.Contains(current.GetFinalizers(), j.key)
	// Once the owner is terminating, only a finished clean-up removes the finalizer.
	needs := j.orphans || slices.ContainsFunc(all, j.needsFinalizer) || has && j.owner.terminating
	if text != current.GetAnnotations()[j.key] || has != needs {
		if err := subject.PatchMetadata(ctx, func(obj metav1.Object) { j.stamp(obj, text, needs) }); err != nil {
			return fmt.Errorf("recording the children on their owner: %w", err)
		}
	}
	j.recorded, j.finalizer = mine, needs
	return nil
}

func encodeInventory(records []record) (string, error) {
	if len(records) == 0 {
		return "", nil
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Or(cmp.Compare(a.Set, b.Set), cmp.Compare(a.Cluster, b.Cluster)) })
	text, err := json.Marshal(records)
	if len(text) > maxInventory {
		return "", reconciler.Permanent(fmt.Errorf("recording the children's kinds, namespaces and clusters takes %d bytes, "+
			"and the limit is %d: spread them over several owners", len(text), maxInventory))
	}
	return string(text), err
}

func (j *job) needsFinalizer(r record) bool {
	if def := j.set(r.Set); r.Cluster != "" || def != nil && def.finalize {
		return true
	}
	return slices.ContainsFunc(r.Places, func(p place) bool { return !j.owner.reaches(p.namespace) })
}

func (f *family) stamp(owner metav1.Object, inventory string, finalizer bool) {
	annotations := map[string]string{}
	maps.Copy(annotations, owner.GetAnnotations())
	if annotations[f.key] = inventory; inventory == "" {
		delete(annotations, f.key)
	}
	owner.SetAnnotations(annotations)
	switch i := slices.Index(owner.GetFinalizers(), f.key); {
	case finalizer && i < 0:
		owner.SetFinalizers(append(owner.GetFinalizers(), f.key))
	case !finalizer && i >= 0:
		owner.SetFinalizers(slices.Delete(owner.GetFinalizers(), i, i+1))
	}
}
