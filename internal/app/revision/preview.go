package revision

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Load returns an Application's revision or a binding's snapshot.
func (c Client) Load(ctx context.Context, namespace, name string) (Content, error) {
	if name == "" {
		return Content{}, errorf(NotFound, "there is no revision yet")
	}
	stored, err := c.get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		return Content{}, errorf(NotFound, "revision %s does not exist", name)
	} else if err != nil {
		return Content{}, err
	}
	return Open(stored)
}

// Next returns what [Store.Record] would, and stores nothing.
func (c Client) Next(ctx context.Context, app *v1alpha1.Application, lookup Lookup) (Content, error) {
	next, err := Freeze(app, lookup)
	if err != nil {
		return Content{}, err
	}
	earlier, err := c.newestFirst(ctx, applicationKind, app)
	if err == nil {
		err = c.keepNames(ctx, app, &app.Status.Delivery, earlier, &next, nil)
	}
	if err != nil || len(earlier) == 0 {
		return next, err
	}
	if next.Matches(earlier[0]) {
		return earlier[0], nil
	}
	next.Number = earlier[0].Number + 1
	next.Revision = Name(app.Name, next.Number)
	return next, nil
}

// Base returns the revision that a binding would be made from: its pin, or else the Application's next.
func (c Client) Base(ctx context.Context, app *v1alpha1.Application, pin string, lookup Lookup) (Content, error) {
	if pin == "" {
		return c.Next(ctx, app, lookup)
	}
	history, err := c.History(ctx, applicationKind, app)
	if err != nil {
		return Content{}, err
	}
	if stored, ok := FindPin(history, pin); ok {
		return Open(stored)
	}
	next, err := c.Next(ctx, app, lookup)
	if err != nil {
		return Content{}, err
	}
	_, wanted := SplitPin(pin)
	if digest, _, err := next.digest(); err == nil && wanted == shortDigest(digest) {
		return next, nil
	}
	return Content{}, pinError(app, history, pin)
}

// NextBinding returns what [Store.RecordBinding] would, and stores nothing.
func (c Client) NextBinding(ctx context.Context, app *v1alpha1.Application, binding *v1alpha1.ApplicationBinding, base Content,
	components []v1alpha1.Component, lookup Lookup,
) (Content, error) {
	earlier, err := c.newestFirst(ctx, bindingKind, binding)
	if err != nil {
		return Content{}, err
	}
	var previous Content
	if len(earlier) > 0 && binding.Spec.Revision != "" && earlier[0].Revision == base.Revision {
		previous = earlier[0]
	}
	next, err := rebind(previous, base, app, binding, components, lookup)
	if err == nil {
		err = c.keepNames(ctx, binding, &binding.Status.Delivery, earlier, &next, func(snapshots []Content) ([]Content, error) {
			return c.basesOf(ctx, app, base, snapshots)
		})
	}
	if err == nil && len(earlier) > 0 && next.Matches(earlier[0]) {
		return earlier[0], nil
	}
	return next, err
}

// keepNames compares next with the same copies as [Reader.keepNames].
func (c Client) keepNames(ctx context.Context, owner metav1.Object, delivery *v1alpha1.Delivery, history []Content, next *Content,
	basesOf func(snapshots []Content) ([]Content, error),
) (err error) {
	earlier := slices.Clone(history[:min(1, len(history))])
	if current, err := c.Load(ctx, owner.GetNamespace(), delivery.CurrentSnapshot); err == nil {
		earlier = append(earlier, current)
	} else if reasonOf(err) == "" {
		return err
	}
	var bases []Content
	if basesOf != nil {
		if bases, err = basesOf(append(earlier, *next)); err != nil {
			return err
		}
	}
	return next.keepNames(earlier, history, bases)
}

// basesOf is [basesOf] with base as the newest revision, if that is yet to be stored.
func (c Client) basesOf(ctx context.Context, app *v1alpha1.Application, base Content, snapshots []Content) ([]Content, error) {
	history, err := c.History(ctx, applicationKind, app)
	if err != nil {
		return nil, err
	}
	own, open := openable[Content](history)
	bases, err := basesOf(snapshots, own, open)
	if len(own) == 0 || base.Number > numberOf(own[0]) {
		bases = append(bases, base)
	}
	return bases, err
}

// PinnedVersion returns the version that a pin would stand for once a definition's present one has been stored.
func (c Client) PinnedVersion(ctx context.Context, definition metav1.Object, present Version, pin string) (Version, error) {
	history, err := c.History(ctx, string(present.Definition.Kind), definition)
	if err != nil {
		return Version{}, err
	}
	own, open := openable[Version](history)
	v, err := resolveVersion(own, pin, open)
	if reasonOf(err) != NotFound {
		return v, err
	}
	next := int64(1)
	if len(own) > 0 {
		next += numberOf(own[0])
	}
	if _, digest := SplitPin(pin); digest == present.Digest() || pin == Pin(next) || Ordinal(pin) == 0 && versionKey(pin) == versionKey(present.Name) {
		return present, nil
	}
	return Version{}, errorf(NotFound, "%s %s has no version %q", present.Definition.Kind, definition.GetName(), pin)
}

// newestFirst returns an owner's copies that can be opened.
func (c Client) newestFirst(ctx context.Context, kind string, owner metav1.Object) (contents []Content, err error) {
	history, err := c.History(ctx, kind, owner)
	for _, stored := range slices.Backward(history) {
		if content, err := Open(stored); err == nil {
			contents = append(contents, content)
		}
	}
	return contents, err
}
