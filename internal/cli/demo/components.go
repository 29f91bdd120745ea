package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"

	examples "github.com/trimtab-dev/trimtab/examples/demo"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
)

func (d demo) twoInstances(ctx context.Context) error {
	if err := d.Apply(ctx, examples.Sites); err != nil {
		return err
	}
	for _, site := range []struct {
		name string
		pods int
	}{{"blog", 2}, {"wiki", 1}} {
		if err := d.Await(ctx, "Application "+site.name, func(ctx context.Context) error { return d.showSite(ctx, site.name, site.pods) }); err != nil {
			return err
		}
	}
	return nil
}

// showSite prints nothing until both sites' pods exist, and the Service selects just this one's.
func (d demo) showSite(ctx context.Context, name string, want int) error {
	app, err := d.trimtab.TrimtabV1alpha1().Applications(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if ready := app.Status.GetCondition(apis.ConditionReady); !ready.IsTrue() {
		return fmt.Errorf("its Ready condition is %+v", ready)
	}
	service, err := d.kube.CoreV1().Services(namespace).Get(ctx, name+"-web", metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := d.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: render.LabelApplication + " in (blog, wiki)"})
	if err != nil {
		return err
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	selected := slices.DeleteFunc(slices.Clone(pods.Items), func(pod corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
	foreign := slices.ContainsFunc(selected, func(pod corev1.Pod) bool { return pod.Labels[render.LabelApplication] != name })
	if foreign || len(selected) != want || len(pods.Items) != 3 {
		return fmt.Errorf("its Service selects %d of %d pods, want its own %d of 3", len(selected), len(pods.Items), want)
	}
	d.printf("   Application %s/%s  Ready=True  %s  type %s\n     Service/%s selects %d of %d pods, running %s\n", namespace, name,
		app.Status.ComponentsReady, app.Spec.Components[0].Type, service.Name, len(selected), len(pods.Items), selected[0].Spec.Containers[0].Image)
	return nil
}

func (d demo) environments(ctx context.Context) error {
	if err := d.Apply(ctx, examples.Environments); err != nil {
		return err
	}
	if err := d.showBindings(ctx, "staging     api-v1  1 x api:1.0", "production  api-v1  3 x api:1.0"); err != nil {
		return err
	}
	first, err := d.trimtab.TrimtabV1alpha1().StoredRevisions(namespace).Get(ctx, "api-v1", metav1.GetOptions{})
	if err != nil {
		return err
	}
	pin := fmt.Appendf(nil, `{"spec": {"revision": %q}}`, revision.PinOf(first))
	if _, err := d.trimtab.TrimtabV1alpha1().ApplicationBindings(namespace).Patch(ctx, "production", types.MergePatchType, pin, metav1.PatchOptions{}); err != nil {
		return err
	}
	// The edit must not overtake the pin.
	err = d.Await(ctx, "the pin of production", func(ctx context.Context) error {
		b, err := d.trimtab.TrimtabV1alpha1().ApplicationBindings(namespace).Get(ctx, "production", metav1.GetOptions{})
		if err == nil && b.Status.ObservedGeneration != b.Generation {
			err = errors.New("it has not been reconciled")
		}
		return err
	})
	if err != nil {
		return err
	}
	const edit = `[{"op": "replace", "path": "/spec/components/0/properties/image", "value": "api:1.1"}]`
	if _, err := d.trimtab.TrimtabV1alpha1().Applications(namespace).Patch(ctx, "api", types.JSONPatchType, []byte(edit), metav1.PatchOptions{}); err != nil {
		return err
	}
	d.printf("   The Application's image changes:\n")
	return d.showBindings(ctx, "staging     api-v2  1 x api:1.1", "production  api-v1  3 x api:1.0")
}

// showBindings waits until each binding is Ready and reads as wanted. A line begins with the binding's name.
func (d demo) showBindings(ctx context.Context, lines ...string) error {
	for _, want := range lines {
		name, _, _ := strings.Cut(want, " ")
		err := d.Await(ctx, "ApplicationBinding "+name, func(ctx context.Context) error {
			b, err := d.trimtab.TrimtabV1alpha1().ApplicationBindings(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			server, err := d.kube.AppsV1().Deployments(namespace).Get(ctx, name+"-server", metav1.GetOptions{})
			if err != nil {
				return err
			}
			got := fmt.Sprintf("%-10s  %s  %d x %s", name, b.Status.CurrentRevision, server.Status.ReadyReplicas, server.Spec.Template.Spec.Containers[0].Image)
			if ready := b.Status.GetCondition(apis.ConditionReady); got != want || !ready.IsTrue() {
				return fmt.Errorf("it runs %q, want %q; its Ready condition is %+v", got, want, ready)
			}
			d.printf("     %s\n", got)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
