package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// ImmutableError is a refused change of a field that cannot change, in a child that is not replaced.
type ImmutableError struct {
	id      ownership.ID
	refusal error
}

func (e *ImmutableError) Error() string {
	return fmt.Sprintf("%v; undo the change, or have the object recreated, losing what it holds: kubectl delete %s", e.refusal, e.id.Kubectl())
}

func (e *ImmutableError) Unwrap() error { return e.refusal }

func mayReplace(scope *ownership.Scope, d *Desired, live kube.Object) bool {
	return d.Replaceable && !d.IsContainer() && !retained(scope, d, live)
}

// replace deletes a child whose author has changed an immutable field, and has it created again.
func (t *task) replace(ctx context.Context, c *comparison, refusal error) error {
	if !mayReplace(t.Scope, t.Desired, t.Live) || !slices.ContainsFunc(client.ImmutableFields(refusal), c.authorChanged) {
		return reconciler.Permanent(&ImmutableError{t.ID, refusal})
	}
	if err := t.validAlone(ctx, c); err != nil {
		return fmt.Errorf("it is kept, since its replacement would be refused: %w", err)
	}
	if c.keepsValues() {
		return reconciler.Permanent(&ImmutableError{t.ID, refusal})
	}
	if t.Client.DryRun {
		t.Action = Replace
		return nil
	}
	if err := t.Confirm(ctx); err != nil {
		return err
	}
	terminating, err := t.Client.Delete(ctx, ownership.Child{Ref: t.Ref, Object: t.Live}, c.propagation())
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	t.Action, t.Live, t.whole = Replace, terminating, nil
	return t.attempt(ctx)
}

// authorChanged reports whether the desired object has changed in the part that a cause names. The server's paths are
// too coarse to tell the fields of a spec apart, but those that are unchanged have been ruled out by now.
func (c *comparison) authorChanged(cause metav1.StatusCause) bool {
	if names := causeNames(cause); len(names) > 0 && names[0] != "spec" {
		return (c.applied.whole != c.digest.whole || c.Kind == ownership.Secret) && c.differs(names[0])
	}
	return slices.ContainsFunc(c.specFields(), c.changed)
}

// keepsValues reports whether the live object has a value that was set once, and that a new object would not get.
func (c *comparison) keepsValues() bool {
	kept := c.content
	for _, p := range c.once {
		kept = p.Keep(kept, c.live, nil, true)
	}
	return !fields.Contains(c.content, kept)
}

// propagation is never the kind's default, with which a Job leaves its pods behind.
func (c *comparison) propagation() metav1.DeletionPropagation {
	orphan := c.KeepDependents
	if c.Kind == (schema.GroupKind{Group: "apps", Kind: "StatefulSet"}) {
		// The new one adopts the pods that it selects. And claims can be dependents too.
		policy := fields.Child(fields.Child(c.live, "spec"), "persistentVolumeClaimRetentionPolicy")
		orphan = orphan || !c.changed("selector") || policy["whenDeleted"] == "Delete"
	}
	if orphan {
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}
