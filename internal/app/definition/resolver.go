// Package definition finds the definition that a type stands for, and the Applications and bindings that use one.
//
//   - A name is looked up in the user's namespace, then in the system namespace, then among the built-ins.
//   - A pin picks among the versions of the definition that the name finds. It never falls through to another.
//   - A definition that is being deleted is found until it is gone.
package definition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabv1alpha1 "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/injection/client"
	componentinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/componentdefinition"
	traitinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/traitdefinition"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// NotFoundError says that a type stands for nothing. The key is queued again when it does.
type NotFoundError struct{ Message string }

func (e *NotFoundError) Error() string { return e.Message }

func notFound(format string, args ...any) error { return &NotFoundError{fmt.Sprintf(format, args...)} }

// Resolver finds definitions. Its reads are tracked.
type Resolver struct {
	components watch.Lister[*v1alpha1.ComponentDefinition]
	traits     watch.Lister[*v1alpha1.TraitDefinition]
	stored     *revision.Reader
	client     trimtabv1alpha1.TrimtabV1alpha1Interface
	system     string
	live       bool
}

// NewResolver is for a constructor.
func NewResolver(ctx context.Context) *Resolver {
	return &Resolver{
		components: watch.For(ctx, componentinformer.Get(ctx)), traits: watch.For(ctx, traitinformer.Get(ctx)),
		stored: revision.NewReader(ctx), client: client.Get(ctx).TrimtabV1alpha1(), system: watch.SystemNamespace(ctx),
	}
}

// Live returns a resolver that asks the server for definitions, and so finds one that was applied a moment ago.
func (r *Resolver) Live() *Resolver {
	live := *r
	live.live = true
	return &live
}

// In returns [Resolver.Resolve] for one namespace.
func (r *Resolver) In(ctx context.Context, namespace string) revision.Lookup {
	return func(kind render.Kind, typ string) (render.Definition, error) {
		return r.Resolve(ctx, namespace, kind, typ)
	}
}

// Resolve returns what a type stands for in a namespace: NAME, NAME@vN-DIGEST, NAME@vN, NAME@VERSION or
// TYPE@revision:REVISION. The result shares memory with a cache.
func (r *Resolver) Resolve(ctx context.Context, namespace string, kind render.Kind, typ string) (render.Definition, error) {
	if inner, name, held := revision.Held(typ); held {
		return r.held(ctx, namespace, kind, inner, name)
	}
	name, pin, pinned := strings.Cut(typ, "@")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return render.Definition{}, notFound("%q cannot name a %s: write NAME or NAME@VERSION, with NAME in lower case", typ, kind)
	}
	for _, where := range slices.Compact([]string{namespace, r.system}) {
		object, d, err := r.get(ctx, kind, where, name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil || !pinned {
			return d, err
		}
		version, err := r.stored.LoadVersion(ctx, kind, object, pin)
		if absent(err) {
			err = notFound("%s %s/%s has no version %q: %v", kind, where, name, pin, err)
		}
		return version.Definition, err
	}
	d, ok := builtin.Lookup(kind, name)
	switch {
	case !ok:
		return d, notFound("there is no %s %q in namespace %s, in %s or among the built-ins", kind, name, namespace, r.system)
	case pinned:
		return render.Definition{}, notFound("%s %q is built in and has no version %q: write the type as %q", kind, name, pin, name)
	}
	return d, nil
}

func (r *Resolver) held(ctx context.Context, namespace string, kind render.Kind, typ, name string) (render.Definition, error) {
	content, err := r.stored.Load(ctx, namespace, name)
	if absent(err) {
		err = notFound("%s %q is taken from a revision, but %v", kind, typ, err)
	}
	if err != nil {
		return render.Definition{}, err
	}
	d, err := content.Definition(kind, typ)
	if err != nil {
		return d, notFound("%v", err)
	}
	return d, nil
}

func (r *Resolver) get(ctx context.Context, kind render.Kind, namespace, name string) (metav1.Object, render.Definition, error) {
	if kind == render.TraitKind {
		var d *v1alpha1.TraitDefinition
		var err error
		if r.live {
			d, err = r.client.TraitDefinitions(namespace).Get(ctx, name, metav1.GetOptions{})
		} else {
			d, err = r.traits.Get(ctx, namespace, name)
		}
		if err != nil {
			return nil, render.Definition{}, err
		}
		return d, render.OfTrait(d), nil
	}
	var d *v1alpha1.ComponentDefinition
	var err error
	if r.live {
		d, err = r.client.ComponentDefinitions(namespace).Get(ctx, name, metav1.GetOptions{})
	} else {
		d, err = r.components.Get(ctx, namespace, name)
	}
	if err != nil {
		return nil, render.Definition{}, err
	}
	return d, render.OfComponent(d), nil
}

func absent(err error) bool {
	e, ok := errors.AsType[*revision.Error](err)
	return ok && e.Reason == revision.NotFound
}

// Object is a definition of either kind.
type Object interface {
	*v1alpha1.ComponentDefinition | *v1alpha1.TraitDefinition
	metav1.Object
	runtime.Object
}
