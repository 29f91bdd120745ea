package watch_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func words(c *corev1.ConfigMap) []string { return strings.Fields(c.Data["text"]) }

var byWord = watch.NewIndex("words", words)

func ownConfigMaps(ctx context.Context, options ...watch.Option) watch.Lister[*corev1.ConfigMap] {
	return watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx, append(options, watch.Namespaces(watch.SystemNamespace(ctx)))...))
}

func TestAnIndexWakesOnlyTheKeysThatAskedForTheValue(t *testing.T) {
	for _, scope := range []string{"one namespace", "all namespaces"} {
		t.Run(scope, func(t *testing.T) {
			rig := newRig(t)
			namespace := map[string]string{"one namespace": rig.Namespace}[scope]
			setConfigMap(t, rig, "old", "a a b", nil)
			rig.Start(reporter(func(ctx context.Context) reading {
				configMaps := ownConfigMaps(ctx)
				return func(ctx context.Context, w *widget) (string, error) {
					return names(configMaps.ListBy(ctx, byWord, namespace, w.Spec.Value))
				}
			}))
			rig.Create("Widget", "a", spec{Value: "a"})
			shows(t, rig, "a", "[old]")
			ignores(t, rig, func() { setConfigMap(t, rig, "new", "b", nil) })
			setConfigMap(t, rig, "new", "b a", nil)
			shows(t, rig, "a", "[new old]")
			setConfigMap(t, rig, "old", "b", nil)
			shows(t, rig, "a", "[new]")
			deleteConfigMap(t, rig, "new")
			shows(t, rig, "a", "[]")
			rig.Patch("Widget", "a", `{"spec":{"value":"b"}}`)
			shows(t, rig, "a", "[old]")
			ignores(t, rig, func() { setConfigMap(t, rig, "new", "a", nil) })
		})
	}
}

func TestAFilterHidesUpdatesButNotMembership(t *testing.T) {
	rig := newRig(t)
	rig.Start(reporter(func(ctx context.Context) reading {
		configMaps := ownConfigMaps(ctx).When(func(_, after *corev1.ConfigMap) bool { return after.Labels["urgent"] != "" })
		return func(ctx context.Context, w *widget) (string, error) {
			text := "none"
			if c, err := configMaps.Get(ctx, w.Namespace, "named"); err == nil {
				text = c.Data["text"]
			}
			labelled, _ := names(configMaps.List(ctx, w.Namespace, labels.Set{"pick": "me"}.AsSelector()))
			indexed, err := names(configMaps.ListBy(ctx, byWord, w.Namespace, "word"))
			return text + labelled + indexed, err
		}
	}))
	rig.Create("Widget", "a", spec{})
	shows(t, rig, "a", "none[][]")
	setConfigMap(t, rig, "named", "one", nil)
	shows(t, rig, "a", "one[][]")
	setConfigMap(t, rig, "c", "", nil)
	setConfigMap(t, rig, "c", "", labels.Set{"pick": "me"})
	shows(t, rig, "a", "one[c][]")
	setConfigMap(t, rig, "c", "word", labels.Set{"pick": "me"})
	shows(t, rig, "a", "one[c][c]")
	ignores(t, rig, func() {
		setConfigMap(t, rig, "named", "two", nil)
		setConfigMap(t, rig, "c", "word more", labels.Set{"pick": "me"})
	})
	setConfigMap(t, rig, "named", "three", labels.Set{"urgent": "yes"})
	shows(t, rig, "a", "three[c][c]")
	deleteConfigMap(t, rig, "c")
	shows(t, rig, "a", "three[][]")
}

func TestDuckTypesAreTracked(t *testing.T) {
	rig := newRig(t)
	pick := map[string]string{"app": "web"}
	deployments := rig.Kube.AppsV1().Deployments(rig.Namespace)
	testkit.Must(deployments.Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: pick}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: pick},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "one"}}},
		}},
	}, metav1.CreateOptions{}))(t)
	rig.Start(reporter(func(context.Context) reading {
		return func(ctx context.Context, w *widget) (string, error) {
			informer := watch.Duck[*duckv1.WithPod](ctx, appsv1.SchemeGroupVersion.WithKind("Deployment"), watch.Namespaces(w.Namespace))
			found, err := watch.For(ctx, informer).Get(ctx, w.Namespace, "web")
			if err != nil {
				return "", err
			}
			return found.Kind + " " + found.Spec.Template.Spec.Containers[0].Image, nil
		}
	}))
	rig.Create("Widget", "a", spec{})
	shows(t, rig, "a", "Deployment one")
	patch := `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"two"}]}}}}`
	testkit.Must(deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))(t)
	shows(t, rig, "a", "Deployment two")
}

func dropData(c *corev1.ConfigMap) *corev1.ConfigMap { c.Data = nil; return c }
func keepData(c *corev1.ConfigMap) *corev1.ConfigMap { return c }

func TestOnlyEqualTransformsShareACache(t *testing.T) {
	rig := newRig(t)
	setConfigMap(t, rig, "c", "whole", nil)
	rig.Start(reporter(func(ctx context.Context) reading {
		transforms := []func(*corev1.ConfigMap) *corev1.ConfigMap{dropData, keepData, keepData}
		for _, text := range []string{"x", "y"} {
			transforms = append(transforms, func(c *corev1.ConfigMap) *corev1.ConfigMap { c.Data["text"] = text; return c })
		}
		var listers []watch.Lister[*corev1.ConfigMap]
		for _, slim := range transforms {
			listers = append(listers, ownConfigMaps(ctx, watch.Transform("slim", slim)))
		}
		return func(ctx context.Context, w *widget) (string, error) {
			again := ownConfigMaps(ctx, watch.Transform("slim", func(c *corev1.ConfigMap) *corev1.ConfigMap { c.Data["text"] = w.Name; return c }))
			var texts []string
			for _, lister := range append(listers, again) {
				c, err := lister.Get(ctx, w.Namespace, "c")
				if err != nil {
					return "", err
				}
				texts = append(texts, c.Data["text"])
			}
			return fmt.Sprint(texts), nil
		}
	}))
	rig.Create("Widget", "a", spec{})
	shows(t, rig, "a", "[ whole whole x y a]")
	rig.Settle()
	if n := rig.Wire.Watches("configmaps"); n != 5 {
		t.Errorf("%d watches, want 5: one is shared, and one is reused by each reconcile", n)
	}
}

func TestAnInformersListerRefusesUntrackedReads(t *testing.T) {
	_, err := watch.Informer[*widget]{}.Lister().List(labels.Everything())
	if err == nil || !strings.Contains(err.Error(), "watch.For") {
		t.Errorf("error = %v, want one that names watch.For", err)
	}
}
