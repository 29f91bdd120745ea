package diff

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func (r *run) application(ctx context.Context, u *unstructured.Unstructured) (*instance, error) {
	app, err := decode[v1alpha1.Application](u)
	if err != nil {
		return nil, err
	}
	content, err := r.revisions.Next(ctx, app, r.lookup(ctx, app.Namespace))
	in := &instance{
		owner: app, controller: "application", delivery: &app.Status.Delivery, content: &content,
		suspended: app.Spec.Suspend, serviceAccount: cmp.Or(app.Spec.ServiceAccountName, "default"),
	}
	if err == nil && app.Spec.BindingsOnly {
		in.content, in.successor = nil, &plan.Successor{Until: "the Application's bindings are ready"}
		err = compose.Validate(app.Name, app.Spec.Components)
	}
	return in, err
}

func (r *run) binding(ctx context.Context, u *unstructured.Unstructured) (*instance, error) {
	b, err := decode[v1alpha1.ApplicationBinding](u)
	if err != nil {
		return nil, err
	}
	app, err := get[v1alpha1.Application](ctx, r, applicationKind, b.Namespace, b.Spec.Application)
	if apierrors.IsNotFound(err) {
		return nil, render.Errorf("ApplicationNotFound", "Application %q is neither in the files nor in the cluster", b.Spec.Application)
	} else if err != nil {
		return nil, err
	}
	lookup := r.lookup(ctx, b.Namespace)
	base, err := r.revisions.Base(ctx, app, b.Spec.Revision, lookup)
	if err != nil {
		return nil, err
	}
	components, err := compose.Override(base.Spec.Components, b)
	if err != nil {
		return nil, err
	}
	content, err := r.revisions.NextBinding(ctx, app, b, base, components, lookup)
	return &instance{
		owner: b, controller: "binding", delivery: &b.Status.Delivery, content: &content,
		placement: b.Spec.Placement, suspended: b.Spec.Suspend || app.Spec.Suspend, serviceAccount: cmp.Or(app.Spec.ServiceAccountName, "default"),
	}, err
}

// lookup finds types as the controller would once the files are applied.
func (r *run) lookup(ctx context.Context, namespace string) revision.Lookup {
	const notFound render.Reason = "DefinitionNotFound"
	find := func(kind render.Kind, typ string) (render.Definition, error) {
		if inner, name, held := revision.Held(typ); held {
			content, err := r.revisions.Load(ctx, namespace, name)
			if err != nil {
				return render.Definition{}, err
			}
			return content.Definition(kind, inner)
		}
		name, pin, pinned := strings.Cut(typ, "@")
		for _, where := range slices.Compact([]string{namespace, r.SystemNamespace}) {
			object, version, err := r.definition(ctx, kind, where, name)
			if apierrors.IsNotFound(err) {
				continue
			}
			if err == nil && pinned {
				version, err = r.revisions.PinnedVersion(ctx, object, version, pin)
			}
			return version.Definition, err
		}
		if d, ok := builtin.Lookup(kind, typ); ok {
			return d, nil
		}
		return render.Definition{}, render.Errorf(notFound, "there is no %s %q in the files, in namespace %s, in %s or among the built-ins",
			kind, typ, namespace, r.SystemNamespace)
	}
	return charts.Pin(find, func(d render.Definition) ([]byte, error) { return r.chart(ctx, d) })
}

func (r *run) definition(ctx context.Context, kind render.Kind, namespace, name string) (metav1.Object, revision.Version, error) {
	if kind == render.TraitKind {
		return versionOf(get[v1alpha1.TraitDefinition](ctx, r, string(kind), namespace, name))
	}
	return versionOf(get[v1alpha1.ComponentDefinition](ctx, r, string(kind), namespace, name))
}

func versionOf[T definition.Object](d T, err error) (metav1.Object, revision.Version, error) {
	if err != nil {
		return nil, revision.Version{}, err
	}
	return d, revision.VersionOf(d), nil
}
