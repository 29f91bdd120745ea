package adapter_test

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
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis/duck"
	"knative.dev/pkg/client/injection/ducks/duck/v1/podspecable"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	kreconciler "knative.dev/pkg/reconciler"
	testduck "knative.dev/pkg/testing/duck"
	"knative.dev/pkg/webhook/psbinding"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative/webhook"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit/processtest"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// A TestBindable is Knative's own, and sets FOO in its subject's containers.
var bindables = testduck.SchemeGroupVersion.WithResource("testbindables")

// watchBindables stands in for a generated informer.
func watchBindables(ctx context.Context) (cache.SharedIndexInformer, cache.GenericLister) {
	factory := duck.TypedInformerFactory{Client: dynamicclient.Get(ctx), Type: &testduck.TestBindable{}, StopChannel: ctx.Done()}
	informer, lister, err := factory.Get(ctx, bindables)
	if err != nil {
		panic(err)
	}
	return informer, lister
}

func newBindingWebhook(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
	return psbinding.NewAdmissionController(ctx, "bindings.example.com", "/bindings", func(ctx context.Context, handler cache.ResourceEventHandler) psbinding.ListAll {
		informer, lister := watchBindables(ctx)
		_, _ = informer.AddEventHandler(handler)
		return func() (all []psbinding.Bindable, _ error) {
			found, err := lister.List(labels.Everything())
			for _, obj := range found {
				all = append(all, obj.(psbinding.Bindable))
			}
			return all, err
		}
	}, nil, psbinding.WithSelector(psbinding.InclusionSelector))
}

func newBindingController(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
	informer, lister := watchBindables(ctx)
	r := &psbinding.BaseReconciler{
		GVR: bindables, DynamicClient: dynamicclient.Get(ctx), Recorder: kcontroller.GetEventRecorder(ctx),
		NamespaceLister: namespaceinformer.Get(ctx).Lister(),
		Get: func(namespace, name string) (psbinding.Bindable, error) {
			obj, err := lister.ByNamespace(namespace).Get(name)
			binding, _ := obj.(psbinding.Bindable)
			return binding, err
		},
	}
	impl := kcontroller.NewContext(ctx, r, kcontroller.ControllerOptions{Logger: logging.FromContext(ctx)})
	r.Tracker = impl.Tracker
	r.Factory = &duck.CachedInformerFactory{Delegate: &duck.EnqueueInformerFactory{
		Delegate: podspecable.Get(ctx), EventHandler: kcontroller.HandleAll(r.Tracker.OnChanged),
	}}
	r.PromoteFunc = func(kreconciler.Bucket, func(kreconciler.Bucket, types.NamespacedName)) error {
		// A generated informer would not have started in the constructor.
		_, err := informer.AddEventHandler(kcontroller.HandleAll(impl.Enqueue))
		return err
	}
	return impl
}

func TestKnativeBindings(t *testing.T) {
	r := newRig(t)
	apply := func(manifest string) {
		t.Helper()
		if err := r.Cluster.Apply(t.Context(), []byte(strings.ReplaceAll(manifest, "NAMESPACE", r.Namespace))); err != nil {
			t.Fatal(err)
		}
	}
	apply(strings.NewReplacer(testkit.Group, bindables.Group, "name: v1", "name: "+bindables.Version).Replace(string(testkit.CRD("TestBindable", true))))
	deployments := r.Kube.AppsV1().Deployments(r.Namespace)
	create := func(name string, options metav1.CreateOptions) (*appsv1.Deployment, error) {
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{duck.BindingIncludeLabel: "true"}}
		return deployments.Create(t.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "c"}}}},
		}}, options)
	}
	// A dry run is never stored, so only the webhook can bind it.
	admitted := func() (*appsv1.Deployment, error) {
		return create("new", metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	stored := func() (*appsv1.Deployment, error) { return deployments.Get(t.Context(), "old", metav1.GetOptions{}) }
	want := func(env string) {
		t.Helper()
		clustertest.Eventually(t, "the variables "+env, func() error {
			for _, get := range []func() (*appsv1.Deployment, error){stored, admitted} {
				d, err := get()
				if err != nil {
					return err
				}
				if got := fmt.Sprint(d.Spec.Template.Spec.Containers[0].Env); got != env {
					return fmt.Errorf("%s has %s", d.Name, got)
				}
			}
			return nil
		})
	}
	testkit.Must(create("old", metav1.CreateOptions{}))(t)
	process := processtest.Run(t, r.Cluster.Config(), r.Namespace, webhook.Define("binder", newBindingWebhook), knative.Define("bindings", newBindingController))
	process.AwaitProbe(t, "/readyz", "^200")

	// The first has a subject with no version, for which the API server would refuse the registration.
	apply(`
{apiVersion: duck.knative.dev/v3, kind: TestBindable, metadata: {namespace: NAMESPACE, name: bad}, spec: {subject: {kind: Pod, namespace: NAMESPACE, name: a}}}
---
apiVersion: duck.knative.dev/v3
kind: TestBindable
metadata: {namespace: NAMESPACE, name: good}
spec: {foo: bar, subject: {apiVersion: apps/v1, kind: Deployment, namespace: NAMESPACE, selector: {}}}`)
	want(fmt.Sprint([]corev1.EnvVar{{Name: "FOO", Value: "bar"}}))

	if err := r.Dynamic.Resource(bindables).Namespace(r.Namespace).Delete(t.Context(), "good", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	want("[]")
	clustertest.Eventually(t, "the webhook to be withdrawn", func() error {
		config, err := r.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(t.Context(), "test."+r.Namespace, metav1.GetOptions{})
		if err == nil && len(config.Webhooks) > 0 {
			err = fmt.Errorf("the configuration has %d webhooks", len(config.Webhooks))
		}
		return err
	})
}
