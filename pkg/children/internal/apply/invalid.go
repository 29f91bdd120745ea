package apply

import (
	"context"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
)

// maxObstacles bounds the dry runs that one invalid apply can cost.
const maxObstacles = 48

// resolve handles an update that validation has refused, which may be no fault of the desired object's.
func (t *task) resolve(ctx context.Context, c *comparison, refusal error) error {
	if err := t.readWhole(ctx); err != nil {
		return err
	}
	// A cached Go type may lack fields that the server has.
	c.live = t.whole.Object
	var frozen []string
	if len(client.ImmutableFields(refusal)) > 0 {
		var err error
		if c.applied.whole == "" {
			if c.mutated, err = t.mutatedFields(ctx, c); err != nil {
				return err
			}
		}
		if frozen, err = t.freeze(ctx, c, client.ImmutableFields); len(client.ImmutableFields(err)) > 0 {
			return t.replace(ctx, c, err)
		} else if err != nil {
			return err
		}
		if refusal = t.store(t.write(ctx, t.Client, c, frozen)); len(client.InvalidFields(refusal)) == 0 {
			return refusal
		}
	}
	if err := t.validAlone(ctx, c); len(client.InvalidFields(err)) > 0 {
		return refusal
	}
	if err := t.removeObstacles(ctx, c, frozen, refusal); len(client.InvalidFields(err)) == 0 {
		return err
	}
	// Some changes go one way only, as that of a claim's size does.
	frozen, err := t.freeze(ctx, c, client.InvalidFields)
	if err != nil {
		return err
	}
	return t.store(t.write(ctx, t.Client, c, frozen))
}

// freeze finds the fields of the spec to leave as they are, because a webhook or another writer has changed what cannot
// be changed back. It fails with the server's refusal if the author's own changes have any of the faults.
func (t *task) freeze(ctx context.Context, c *comparison, faults func(error) []metav1.StatusCause) ([]string, error) {
	try := func(frozen []string) error {
		_, err := t.write(ctx, t.Client.Dry(), c, frozen)
		if len(client.InvalidFields(err)) > 0 && len(faults(err)) == 0 {
			return nil
		}
		return err
	}
	frozen := c.unchangedSpec()
	if err := try(frozen); err != nil {
		return nil, err
	}
	// Drift that can be repaired still is.
	var tried []string
	for _, path := range c.drift(c.enforced()) {
		names := fields.Names(path)
		if len(names) < 2 || names[0] != "spec" || !slices.Contains(frozen, names[1]) || slices.Contains(tried, names[1]) {
			continue
		}
		tried = append(tried, names[1])
		fewer := slices.DeleteFunc(slices.Clone(frozen), func(name string) bool { return name == names[1] })
		if err := try(fewer); err == nil {
			frozen = fewer
		} else if len(faults(err)) == 0 {
			return nil, err
		}
	}
	return frozen, nil
}

// validAlone asks whether the desired object could be created. The server validates and admits an object before it
// finds the name taken.
func (t *task) validAlone(ctx context.Context, c *comparison) error {
	_, err := t.post(ctx, t.Client.Dry(), c.manifest)
	if apierrors.IsAlreadyExists(err) || client.Allocated(err) {
		return nil
	}
	return err
}

// removeObstacles updates an object in which defaults or others' fields do not go with the desired ones, such as a
// rollingUpdate beside the strategy Recreate. No apply can remove those. It looks for them ever further from the
// fields that the server has named, and removes no more than it must.
func (t *task) removeObstacles(ctx context.Context, c *comparison, frozen []string, refusal error) error {
	content, merger := c.desired(frozen, t.Live.GetResourceVersion()), t.merger(c)
	without := func(paths []fields.Path) object {
		merger.Remove = func(path fields.Path) bool { return slices.ContainsFunc(paths, path.Equals) }
		return merger.Merge(content, t.whole.Object)
	}
	valid := func(paths []fields.Path) (bool, error) {
		_, err := t.merge(ctx, t.Client.Dry(), without(paths))
		if len(client.InvalidFields(err)) > 0 {
			return false, nil
		}
		return err == nil, err
	}
	candidates := c.removable(merger, content, frozen)
	var obstacles []fields.Path
	for distance, found := 0, false; !found; distance++ {
		wider, widest := near(candidates, client.InvalidFields(refusal), distance)
		if len(wider) > len(obstacles) && len(wider) <= maxObstacles {
			var err error
			obstacles = wider
			if found, err = valid(obstacles); err != nil {
				return err
			}
		}
		if !found && widest {
			return refusal
		}
	}
	for i := len(obstacles) - 1; i >= 0 && len(obstacles) > 1; i-- {
		fewer := slices.Delete(slices.Clone(obstacles), i, i+1)
		if ok, err := valid(fewer); err != nil {
			return err
		} else if ok {
			obstacles = fewer
		}
	}
	if err := t.store(t.merge(ctx, t.Client, without(obstacles))); err != nil {
		return err
	}
	for _, path := range obstacles {
		t.Removed = append(t.Removed, fields.Format(path))
	}
	return nil
}

// removable returns the live values that are not ours, except for data and for what is left to others.
func (c *comparison) removable(merger fields.Merger, content object, frozen []string) (paths []fields.Path) {
	left := c.live
	for _, p := range slices.Concat(c.ignored, c.once) {
		left = p.Blank(left, left, true)
	}
	merger.Remove = func(path fields.Path) bool {
		names := fields.Names(path)
		isFrozen := len(names) > 1 && names[0] == "spec" && slices.Contains(frozen, names[1])
		if isConfiguration(names[0]) && !isFrozen && fields.Lookup(left, path) != nil {
			paths = append(paths, slices.Clone(path))
		}
		return false
	}
	merger.Merge(content, c.live)
	return paths
}

// isConfiguration reports whether a top-level field can be rebuilt from a desired object with nothing lost.
func isConfiguration(name string) bool {
	return !isHead(name) && name != "status" && name != "data" && name != "binaryData"
}

var subscript = regexp.MustCompile(`\[[^\]]*\]`)

// causeNames returns the field names along the path of a cause, and none if that is about the whole object.
func causeNames(cause metav1.StatusCause) []string {
	if cause.Field == "" || cause.Field == "<nil>" {
		return nil
	}
	return strings.Split(subscript.ReplaceAllString(cause.Field, ""), ".")
}

// near returns the paths that are at most distance levels above a cause, or below that. widest is set once that is all.
func near(paths []fields.Path, causes []metav1.StatusCause, distance int) (found []fields.Path, widest bool) {
	var prefixes [][]string
	widest = true
	for _, cause := range causes {
		names := causeNames(cause)
		prefixes = append(prefixes, names[:max(0, len(names)-distance)])
		widest = widest && len(names) <= distance
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path fields.Path) bool {
		names := fields.Names(path)
		return !slices.ContainsFunc(prefixes, func(prefix []string) bool {
			shared := min(len(prefix), len(names))
			return slices.Equal(prefix[:shared], names[:shared])
		})
	}), widest
}
