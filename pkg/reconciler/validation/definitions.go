package validation

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/admission"
)

// templates is the means to evaluate definitions.
type templates struct {
	renderer render.Renderer
	charts   *charts.Fetcher
	core     corev1client.ConfigMapsGetter
}

func newTemplates(ctx context.Context) (t templates, err error) {
	if t.renderer, err = sandbox.For(ctx); err != nil {
		return t, err
	}
	t.core = kubeclient.Get(ctx).CoreV1()
	t.charts, err = charts.New(ctx)
	return t, err
}

// evaluate calls f with a definition's chart, if it has one, and gives up on both when ctx ends.
func (t templates) evaluate(ctx context.Context, d render.Definition, f func(chart []byte) error) error {
	return inTime(ctx, func() error {
		chart, err := t.chart(ctx, d)
		if err != nil {
			return err
		}
		return f(chart)
	})
}

// chart needs no right to watch ConfigMaps, and none at all to Secrets.
func (t templates) chart(ctx context.Context, d render.Definition) ([]byte, error) {
	switch {
	case d.Helm != nil && d.Helm.ConfigMap != nil:
		configMap, err := t.core.ConfigMaps(d.Namespace).Get(ctx, d.Helm.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("the chart of definition %q: %w", d.Name, err)
		}
		return charts.Local{ConfigMaps: []*corev1.ConfigMap{configMap}}.Get(ctx, d)
	case d.Helm != nil && d.Helm.SecretRef != nil:
		return nil, fmt.Errorf("the chart of definition %q needs a Secret, which only the controller reads", d.Name)
	}
	return t.charts.Get(ctx, d)
}

// reasonOf is empty for an error that is no [*render.Error].
func reasonOf(err error) render.Reason {
	if fault, ok := errors.AsType[*render.Error](err); ok {
		return fault.Reason
	}
	return ""
}

// definitions checks the definitions of one kind.
type definitions[T definition.Object] struct {
	templates
	stored *revision.Reader
	users  *definition.Users
}

func newDefinitions[T definition.Object](ctx context.Context, kind render.Kind) (*definitions[T], error) {
	t, err := newTemplates(ctx)
	return &definitions[T]{t, revision.NewReader(ctx), definition.NewUsers(ctx, kind)}, err
}

func (c *definitions[T]) check(ctx context.Context, d T) (f findings) {
	version := revision.VersionOf(d)
	if reuse, _ := c.stored.Reused(ctx, d, version); reuse != nil {
		f.warn("%s", reuse.Describe(version))
	}
	if ambiguity := version.Ambiguity(); ambiguity != "" {
		f.warn("%s", ambiguity)
	}
	err := c.evaluate(ctx, version.Definition, func(chart []byte) error { return c.renderer.Compile(ctx, version.Definition, chart) })
	switch {
	// A chart is no part of the object, and may yet be put right.
	case reasonOf(err) == render.InvalidTemplate && version.Definition.Helm == nil:
		f.refuse("%v", err)
	case err != nil:
		f.warn("%s %q could not be checked: %v", version.Definition.Kind, d.GetName(), err)
	}
	return f
}

// deleted only warns, since a file or a namespace may be deleted definitions first. The finalizer does the holding.
func (c *definitions[T]) deleted(ctx context.Context, d T) {
	if users, _ := c.users.Cached(ctx, d); len(users) > 0 {
		admission.Warnf(ctx, "%q is in use, and stays until it is no longer used by %s", d.GetName(), definition.Describe(users, d.GetNamespace()))
	}
}
