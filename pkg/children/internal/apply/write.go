package apply

import (
	"context"
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// NoVersion is one that no object has. An apply that carries it creates an absent object and conflicts with a present
// one, where a plain apply would merge into somebody else's object that the filtered cache cannot see.
const NoVersion = "9223372036854775807"

func (t *task) create(ctx context.Context) error {
	m, err := build(t.Scope, t.Desired, nil)
	if err != nil {
		return reconciler.Permanent(err)
	}
	obj, err := t.send(ctx, t.Client, m.withOwnership(m.content, m.digest.String(), NoVersion), m.rest)
	if client.RepeatsKeys(err) {
		obj, err = t.post(ctx, t.Client, m)
	}
	if err == nil {
		t.Live = obj
	}
	return err
}

// post is a plain create.
func (t *task) post(ctx context.Context, c client.Client, m *manifest) (kube.Object, error) {
	body, err := json.Marshal(m.withOwnership(m.content, m.digest.String(), ""))
	if err != nil {
		return nil, err
	}
	return c.Create(ctx, t.Ref, body)
}

func (t *task) update(ctx context.Context, c *comparison) error {
	// The garbage collector may have removed the reference, for an owner that orphans its children.
	if c.collected && !t.Scope.Owner.Collects(t.Live) {
		if err := t.Confirm(ctx); err != nil {
			return err
		}
	}
	if c.merged && !t.Client.DryRun {
		if err := t.foldMerged(ctx); err != nil {
			return err
		}
	}
	err := t.store(t.write(ctx, t.Client, c, nil))
	if len(client.InvalidFields(err)) > 0 {
		return t.resolve(ctx, c, err)
	}
	return err
}

// store takes the reply to a write as the live object.
func (t *task) store(obj kube.Object, err error) error {
	if err == nil {
		t.Live, t.whole = obj, nil
	}
	return err
}

// write updates the live object, except for the named fields of its spec.
func (t *task) write(ctx context.Context, with client.Client, c *comparison, frozen []string) (kube.Object, error) {
	content := c.desired(frozen, t.Live.GetResourceVersion())
	obj, err := t.send(ctx, with, content, "")
	if !client.RepeatsKeys(err) {
		return obj, err
	}
	// Dropping a repeated item would change the meaning: a variable can refer to its earlier self, and a port can have two names.
	if err := t.readWhole(ctx); err != nil {
		return nil, err
	}
	return t.merge(ctx, with, t.merger(c).Merge(content, t.whole.Object))
}

// send applies content, of which rest may be the encoded part. A create drops the nulls that a custom resource's schema
// does not allow, where an apply is refused for them. The refusal tells them from the nulls that are values.
func (t *task) send(ctx context.Context, c client.Client, content object, rest string) (obj kube.Object, err error) {
	for range client.Attempts {
		if rest == "" {
			if rest, err = encodeRest(content); err != nil {
				return nil, reconciler.Permanent(err)
			}
		}
		var body []byte
		if body, err = encode(content, rest); err != nil {
			return nil, reconciler.Permanent(err)
		}
		obj, err = c.Apply(ctx, t.Ref, body)
		causes := client.InvalidFields(err)
		if len(causes) == 0 {
			break
		}
		content, rest = runtime.DeepCopyJSON(content), ""
		if !dropNulls(content, "", func(path string) bool {
			return slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return cause.Field == path })
		}) {
			break
		}
	}
	return obj, err
}

// merger needs whole.
func (t *task) merger(c *comparison) fields.Merger {
	others := slices.DeleteFunc(t.whole.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return ownership.IsManager(t.Scope.Controller, e) })
	return fields.Merger{Owned: c.owned, Others: fields.Union(others...)}
}

// merge turns whole into merged with a patch, which needs no more permissions than an apply.
func (t *task) merge(ctx context.Context, c client.Client, merged object) (kube.Object, error) {
	before := t.whole.DeepCopy()
	// The patch then has the version, as its precondition.
	before.SetResourceVersion("")
	was, err := json.Marshal(before.Object)
	if err != nil {
		return nil, err
	}
	is, err := json.Marshal(merged)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(was, is)
	if err != nil {
		return nil, err
	}
	return c.Merge(ctx, t.Ref, patch)
}

// foldMerged makes the fields that an earlier merge or create set the applier's, or no apply would remove them.
func (t *task) foldMerged(ctx context.Context) error {
	if err := t.readWhole(ctx); err != nil {
		return err
	}
	entries, err := t.withApplier(t.whole.GetManagedFields(), ownedFields(t.Scope, t.whole))
	if err != nil {
		return err
	}
	return t.store(t.Client.PatchMetadata(ctx, ownership.Child{Ref: t.Ref, Object: t.Live}, object{"managedFields": entries}))
}

// withApplier returns entries in which the controller's are replaced by one apply of the given fields.
func (t *task) withApplier(entries []metav1.ManagedFieldsEntry, owned *fields.Set) ([]metav1.ManagedFieldsEntry, error) {
	raw, err := owned.ToJSON()
	return append(slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return ownership.IsManager(t.Scope.Controller, e) }),
		metav1.ManagedFieldsEntry{
			Manager: t.Scope.Controller, Operation: metav1.ManagedFieldsOperationApply, APIVersion: t.Version.GroupVersion().String(),
			Time: new(metav1.Now()), FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(raw)),
		}), err
}
