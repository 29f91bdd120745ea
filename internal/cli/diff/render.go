package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/release"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
)

// releaseWrite is a chart's hook, or an object of its crds/.
type releaseWrite struct {
	manifest *unstructured.Unstructured
	change   Change
}

var releaseActions = map[release.Action]Action{release.Create: Created, release.Update: Changed, release.Replace: Replaced, release.Refuse: Refused}

// render also returns the hooks that would run, and the CRDs that would be written.
func (r *run) render(ctx context.Context, in *instance, c cluster, content revision.Content) (_ []render.Component, first []releaseWrite, err error) {
	site, err := release.NewSite(release.OwnerOf(in.owner), c.name, r.Config, cmp.Or(c.asAccount, c.config), r.Renderer)
	if err != nil {
		return nil, nil, err
	}
	options := release.Options{Rollback: content.RollbackOf != "", Sources: func(kind, name string) *unstructured.Unstructured {
		return r.inFiles("", kind, in.owner.GetNamespace(), name)
	}}
	where := compose.Where{Namespace: in.owner.GetNamespace(), Cluster: c.name, ClusterVersion: c.version}
	components, err := delivery.Render(content, where, func(component *render.Component) (err error) {
		if component.Request.Chart, err = r.chart(ctx, component.Request.Component.Definition); err != nil {
			return fmt.Errorf("component %q: %w", component.Request.Name, err)
		}
		rendered, err := site.Render(ctx, component, options)
		if rendered == nil {
			return err
		}
		writes, err := rendered.Preview(ctx)
		for _, w := range writes {
			first = append(first, releaseWrite{w.Manifest, Change{
				Action: releaseActions[w.Action], Group: schema.FromAPIVersionAndKind(w.APIVersion, w.Kind).Group, Kind: w.Kind, Namespace: w.Namespace, Name: w.Name,
				Cluster: c.remoteName(), Component: component.Request.Name, Message: w.Why,
			}})
		}
		return err
	})
	return components, first, err
}

// chart returns nil for a CUE definition.
func (r *run) chart(ctx context.Context, d render.Definition) ([]byte, error) {
	if d.Helm == nil {
		return nil, nil
	}
	local := charts.Local{Hosts: settings.Allowed{Key: "--allow-chart-host", Patterns: r.ChartHosts}}
	var err error
	if ref := d.Helm.ConfigMap; ref != nil {
		local.ConfigMaps, err = find(ctx, r, "ConfigMap", d.Namespace, ref.Name, r.kube.CoreV1().ConfigMaps(d.Namespace).Get)
	} else if parsed, ok := r.settings(ctx); ok {
		local.Hosts.Patterns = slices.Concat(parsed.ChartHosts.Patterns, r.ChartHosts)
	}
	if ref := d.Helm.SecretRef; ref != nil && err == nil {
		local.Secrets, err = find(ctx, r, "Secret", d.Namespace, ref.Name, r.kube.CoreV1().Secrets(d.Namespace).Get)
	}
	if err != nil {
		return nil, err
	}
	local.FindSecret = func(name string) (*corev1.Secret, error) {
		secret, err := r.kube.CoreV1().Secrets(d.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return secret, err
	}
	return local.Get(ctx, d)
}

// find returns an object of the files, or else of the cluster, or none.
func find[T corev1.ConfigMap | corev1.Secret](ctx context.Context, r *run, kind, namespace, name string,
	get func(context.Context, string, metav1.GetOptions) (*T, error),
) (_ []*T, err error) {
	var found *T
	if u := r.inFiles("", kind, namespace, name); u != nil {
		found, err = decode[T](u)
	} else if found, err = get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil, nil
	}
	return []*T{found}, err
}
