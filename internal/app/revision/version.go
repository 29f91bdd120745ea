package revision

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Version is one spec of a definition. It is stored as JSON, so a field can be added but never renamed.
type Version struct {
	Definition render.Definition `json:"definition"`
	// Name is spec.version.
	Name string `json:"name,omitempty"`
}

func (v Version) digest() (string, int, error) { return digestOf(v) }

func (v Version) confine(namespace, _ string) Version {
	v.Definition.Namespace = namespace
	return v
}

// Matches reports whether stored says the same.
func (v Version) Matches(stored Version) bool { return sameDigest(v, stored) }

// Digest is the part of a pin that names v. It leaves out the namespace, so that one file can be applied in several.
func (v Version) Digest() string {
	v.Definition.Namespace, v.Name = "", ""
	digest, _, _ := v.digest() // It holds only strings.
	return shortDigest(digest)
}

// PinAt is what follows NAME@ to pin v, once it is stored under a number: vN-DIGEST.
func (v Version) PinAt(number int64) string { return Pin(number) + "-" + v.Digest() }

// Ordinal returns the N of a pin vN or vN-DIGEST, and 0 for any other pin.
func Ordinal(pin string) int64 {
	name, _ := SplitPin(pin)
	return numberIn("", "v", name)
}

// Pin is what follows NAME@ to pin by the version's name. It is never taken for a number.
func (v Version) Pin() string {
	if Ordinal(v.Name) > 0 {
		return v.Name[1:]
	}
	return v.Name
}

// Ambiguity says why a version's name does not pin it as written, or is empty.
func (v Version) Ambiguity() string {
	if Ordinal(v.Name) == 0 {
		return ""
	}
	return fmt.Sprintf("%[1]s@%[2]s stands for the stored version of that number, not for spec.version %[2]q: pin this spec as %[1]s@%[3]s",
		v.Definition.Name, v.Name, v.Pin())
}

// VersionOf returns what a definition says now. It shares memory with it.
func VersionOf[T *v1alpha1.ComponentDefinition | *v1alpha1.TraitDefinition](definition T) Version {
	if trait, ok := any(definition).(*v1alpha1.TraitDefinition); ok {
		return Version{render.OfTrait(trait), trait.Spec.Version}
	}
	component := any(definition).(*v1alpha1.ComponentDefinition)
	return Version{render.OfComponent(component), component.Spec.Version}
}

// Pin returns vN.
func Pin(number int64) string { return "v" + strconv.FormatInt(number, 10) }

// versionKey is the same with and without a leading v, since KubeVela's users pin 1.2.0 as v1.2.0.
func versionKey(name string) string {
	sum := sha256.Sum256([]byte(strings.TrimPrefix(name, "v")))
	return hex.EncodeToString(sum[:16])
}

// findVersion returns the version that a pin names, among those of one definition. Its entry is nil if there is none.
// A digest decides alone, since another cluster may have given the same content another number.
func findVersion(own []entry, pin string, open func(entry) (Version, error)) (entry, Version, error) {
	number, key := Ordinal(pin), versionKey(pin)
	i := slices.IndexFunc(own, func(e entry) bool {
		return number > 0 && numberOf(e) == number || number == 0 && e.Labels[labelVersion] == key && e.Labels[labelNamed] != ""
	})
	_, digest := SplitPin(pin)
	if number == 0 || digest == "" {
		if i < 0 {
			return nil, Version{}, nil
		}
		v, err := open(own[i])
		return own[i], v, err
	}
	if i > 0 {
		own = slices.Concat(own[i:], own[:i]) // This one is the likeliest, and opening the others may take requests.
	}
	for _, e := range own {
		if v, err := open(e); err != nil && reasonOf(err) == "" || err == nil && v.Digest() == digest {
			return e, v, err
		}
	}
	return nil, Version{}, nil
}

// resolveVersion is findVersion with an error for a pin that names nothing.
func resolveVersion(own []entry, pin string, open func(entry) (Version, error)) (Version, error) {
	e, v, err := findVersion(own, pin, open)
	switch {
	case err != nil:
		return Version{}, err
	case len(own) == 0:
		return Version{}, errorf(NotFound, "no version of it is stored yet")
	case e == nil:
		return Version{}, errorf(NotFound, "its newest is %s", Pin(numberOf(own[0])))
	}
	return v, nil
}

// LoadVersion returns the version of a definition that a pin stands for: vN-DIGEST, vN or a spec.version.
func (r *Reader) LoadVersion(ctx context.Context, kind render.Kind, definition metav1.Object, pin string) (Version, error) {
	of := series{string(kind), definition}
	own, err := r.list(ctx, of)
	if err != nil {
		return Version{}, err
	}
	return resolveVersion(own, pin, r.versionsOf(ctx, of))
}

func (r *Reader) versionsOf(ctx context.Context, of series) func(entry) (Version, error) {
	return func(e entry) (Version, error) { return load[Version](ctx, r, e.Namespace, e.Name, of.has) }
}

// Reuse says what a spec.version stands for, when that is not the spec that now gives it.
type Reuse struct {
	// Of is the number of the version that has the name. It is 0 if that is no longer stored.
	Of int64
}

// Describe says what has happened, and how to fix it.
func (r *Reuse) Describe(v Version) string {
	means := "nothing, since that spec is no longer stored"
	if r.Of > 0 {
		means = "that spec, " + Pin(r.Of)
	}
	return fmt.Sprintf("spec.version %q was given to an earlier spec, so %s@%s stands for %s: give this one a new spec.version",
		v.Name, v.Definition.Name, v.Name, means)
}

// Reused returns nil unless v's name was given to another spec of the definition. The name then stays with the first.
func (r *Reader) Reused(ctx context.Context, definition metav1.Object, v Version) (*Reuse, error) {
	of := series{string(v.Definition.Kind), definition}
	own, err := r.list(ctx, of)
	if err != nil || v.Name == "" {
		return nil, err
	}
	key := versionKey(v.Name)
	own = slices.DeleteFunc(own, func(e entry) bool { return e.Labels[labelVersion] != key })
	if len(own) == 0 {
		return nil, nil
	}
	i := slices.IndexFunc(own, func(e entry) bool { return e.Labels[labelNamed] != "" })
	if i < 0 {
		return &Reuse{}, nil
	}
	first, err := r.versionsOf(ctx, of)(own[i])
	if err != nil || Same(first.Definition, v.Definition) {
		return nil, err
	}
	return &Reuse{numberOf(own[i])}, nil
}

// Same tells whether two definitions say the same.
func Same(a, b render.Definition) bool {
	return sameDigest(Version{Definition: a}, Version{Definition: b})
}

// Versions keeps the versions of definitions.
//
// They have no ownerReference. A foreground delete would have them collected while the definition is still held for its
// users, and so would a restore with new UIDs. [Versions.Drop] removes them.
type Versions struct{ *Reader }

// Record returns the number that holds a definition's spec, which it stores unless the newest one does. last is the
// number that its status gives.
func (s Versions) Record(ctx context.Context, definition metav1.Object, v Version, last int64) (int64, *Reuse, error) {
	reuse, err := s.Reused(ctx, definition, v)
	if err != nil {
		return 0, nil, err
	}
	d := draft[Version]{series: series{string(v.Definition.Kind), definition}, last: last, as: func(int64) Version { return v }}
	if v.Name != "" {
		d.extra = labels.Set{labelVersion: versionKey(v.Name)}
		if reuse == nil {
			d.extra[labelNamed] = "true"
		}
	}
	all, err := s.migrate(ctx, d.series)
	if err != nil {
		return 0, nil, err
	}
	_, number, err := d.record(ctx, s.Reader, all)
	return number, reuse, err
}

// Trim deletes a definition's oldest versions past the limit. Each of pins names versions to keep, and is asked only if
// those before it left something to delete.
func (s Versions) Trim(ctx context.Context, kind render.Kind, definition metav1.Object, pins ...func() ([]string, error)) error {
	of := series{string(kind), definition}
	own, err := s.list(ctx, of)
	if err != nil {
		return err
	}
	used := sets.New[string]()
	for _, ask := range pins {
		if len(surplus(own, keptVersions, used)) == 0 {
			return nil
		}
		names, err := ask()
		if err != nil {
			return err
		}
		for pin := range sets.New(names...) {
			if e, _, err := findVersion(own, pin, s.versionsOf(ctx, of)); err != nil && reasonOf(err) == "" {
				return err
			} else if e != nil {
				used.Insert(e.Name)
			}
		}
	}
	return s.trim(ctx, surplus(own, keptVersions, used))
}

// Drop deletes every version of a definition that is going.
func (s Versions) Drop(ctx context.Context, kind render.Kind, definition metav1.Object) error {
	own, err := s.list(ctx, series{string(kind), definition})
	if err != nil {
		return err
	}
	return s.remove(ctx, own)
}
