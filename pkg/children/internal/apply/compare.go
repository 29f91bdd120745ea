package apply

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// comparison is a manifest beside the live object.
type comparison struct {
	*manifest
	live  object
	owned *fields.Set
	// merged is set if some of the owned fields were not set by an apply.
	merged bool
	// applied is the digest of what was last applied.
	applied digest
	// ignored has the manifest's patterns, the live object's and the well-known ones.
	ignored []fields.Pattern
	// mutated names fields of the spec that differ only because admission has changed them.
	mutated []string
}

func newComparison(scope *ownership.Scope, d *Desired, live kube.Object) (*comparison, error) {
	m, err := build(scope, d, live)
	if err != nil {
		return nil, err
	}
	c := &comparison{manifest: m, owned: ownedFields(scope, live), applied: parseDigest(live.GetAnnotations()[ownership.DigestAnnotation])}
	c.merged = slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == scope.Controller+ownership.MergeSuffix })
	if c.live, err = appliedContent(live, d.Resource); err != nil {
		return nil, err
	}
	// An annotation that we applied ourselves is in the manifest, or about to go.
	if fields.Covering(c.owned, ignorePath) == nil {
		c.ignored, err = parsePatterns("", live)
	}
	c.ignored = slices.Concat(c.ignored, m.ignore, m.wellKnown(c.live))
	return c, err
}

var (
	ignorePath = pathOf("metadata", "annotations", ownership.IgnoreFieldsAnnotation)
	digestPath = pathOf("metadata", "annotations", ownership.DigestAnnotation)
)

// hasDigest is false if another writer has removed or changed the digest.
func (c *comparison) hasDigest() bool {
	return c.applied.whole != "" && fields.Covering(c.owned, digestPath) != nil
}

func pathOf(names ...string) (path fields.Path) {
	for _, name := range names {
		path = append(path, fieldpath.FieldNameElement(name))
	}
	return path
}

func ownedFields(scope *ownership.Scope, live metav1.Object) *fields.Set {
	return fields.Union(slices.DeleteFunc(slices.Clone(live.GetManagedFields()), func(e metav1.ManagedFieldsEntry) bool {
		return !ownership.IsManager(scope.Controller, e)
	})...)
}

// enforced is the manifest with nulls for the fields that are left as they are.
func (c *comparison) enforced() object {
	content := c.content
	for _, p := range c.ignored {
		content = p.Blank(content, c.live, false)
	}
	for _, p := range c.once {
		content = p.Blank(content, c.live, true)
	}
	return c.withOwnership(content, "", "")
}

// difference tells what an apply would change. outdated is set if the manifest is not the one last applied. Otherwise
// drift has the fields that others have changed or removed.
func (c *comparison) difference() (outdated bool, drift []fields.Path) {
	// A Job needs the sums of its fields before a later change is compared with them.
	if c.applied.whole != c.digest.whole || c.Kind == ownership.Job && c.digest.hasSpec && !c.applied.hasSpec {
		return true, nil
	}
	content := c.enforced()
	if drift = c.drift(content); len(drift) > 0 || c.Kind != ownership.Secret {
		return false, drift
	}
	// A Secret's digest leaves its values out.
	for key, value := range fields.Child(content, "data") {
		if stored, _ := fields.Child(c.live, "data")[key].(string); value != nil && stored != value {
			return true, nil
		}
	}
	return false, nil
}

func (c *comparison) drift(enforced object) []fields.Path {
	// Nobody owns an object's identity.
	content, metadata := maps.Clone(enforced), maps.Clone(fields.Child(enforced, "metadata"))
	delete(metadata, "name")
	delete(metadata, "namespace")
	content["apiVersion"], content["kind"], content["metadata"] = nil, nil, metadata
	// Once a Job exists, its spec is for queue managers and the Job controller to adjust.
	if c.Kind == ownership.Job {
		content["spec"] = nil
	}
	return fields.Drift(c.owned, content, c.live, c.merged)
}

// desired is what an apply sends, which leaves the ignored fields and the named fields of the spec as they are.
func (c *comparison) desired(frozen []string, version string) object {
	content := c.content
	for _, p := range c.ignored {
		content = p.Keep(content, c.live, c.owned, false)
	}
	for _, p := range c.once {
		content = p.Keep(content, c.live, c.owned, true)
	}
	if c.Kind == ownership.Job {
		frozen = c.unchangedSpec()
	}
	for _, name := range frozen {
		content = fields.Pattern{"spec", name}.Keep(content, c.live, c.owned, false)
	}
	return c.withOwnership(content, c.digest.String(), version)
}

// specFields names the fields of the spec that an apply sets or removes.
func (c *comparison) specFields() []string {
	names := slices.Collect(maps.Keys(fields.Child(c.content, "spec")))
	for name := range fields.Child(c.live, "spec") {
		if !slices.Contains(names, name) && fields.Covering(c.owned, pathOf("spec", name)) != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *comparison) unchangedSpec() []string { return slices.DeleteFunc(c.specFields(), c.changed) }

// changed reports whether the author has changed a field of the spec since it was last applied.
func (c *comparison) changed(name string) bool {
	switch {
	case slices.Contains(c.mutated, name):
		return false
	case c.applied.hasSpec:
		return c.applied.field(name) != c.digest.field(name)
	case c.applied.whole == c.digest.whole, c.Recorded && !slices.Contains(adjustable, name):
		// A finished Job's manifest has gained its TTL, and its values may be a webhook's.
		return false
	}
	return c.differs("spec", name)
}

// differs is changed for a field that has no sum. It goes by the values, except for those that others have taken.
func (c *comparison) differs(names ...string) bool {
	content, everApplied := c.enforced(), c.applied.whole != ""
	if everApplied {
		for _, path := range fields.Drift(c.owned, content, c.live, c.merged) {
			if p := fields.PatternOf(path); len(p) > 0 {
				content = p.Blank(content, c.live, true)
			}
		}
	}
	var desired, live any = content, c.live
	for _, name := range names {
		desiredFields, _ := desired.(object)
		liveFields, _ := live.(object)
		desired, live = desiredFields[name], liveFields[name]
	}
	if !fields.Contains(desired, live) {
		return true
	}
	for path := range c.owned.Difference(fields.Listed(c.owned, c.content)).Leaves().All() {
		if dropped := fields.Names(path); everApplied && slices.Equal(dropped[:min(len(names), len(dropped))], names) {
			return true
		}
	}
	return false
}
