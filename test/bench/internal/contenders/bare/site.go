package main

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/client/clientset/versioned"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

// siteWriter sends the writes that a Site's life needs and no others. It is no controller: it compares nothing, repairs
// nothing, decodes no reply, and of the children watches only the Deployments. Tuned, it writes children with protobuf
// creates and updates, and otherwise with server-side applies.
type siteWriter struct {
	*probe.Probe
	core, apps, sites rest.Interface
}

func writeSites(ctx context.Context, p *probe.Probe, client kubernetes.Interface) {
	custom, err := versioned.NewForConfig(p.Config)
	probe.Must(err)
	w := &siteWriter{p, client.CoreV1().RESTClient(), client.AppsV1().RESTClient(), custom.BenchV1().RESTClient()}
	work := make(chan func(), 1<<16)
	for range probe.Workers {
		go func() {
			for do := range work {
				do()
			}
		}()
	}
	sites := follow(ctx, w.sites, "sites", &v1.Site{}, func(s *v1.Site) {
		if s.Status.ObservedGeneration == s.Generation {
			p.Reconciled(s.Name)
		} else {
			work <- func() { w.deliver(ctx, s) }
		}
	})
	follow(ctx, w.apps, "deployments", &appsv1.Deployment{}, func(d *appsv1.Deployment) {
		if d.Status.ObservedGeneration == d.Generation && d.Status.AvailableReplicas == *d.Spec.Replicas {
			if s, exists, _ := sites.Get(d); exists {
				work <- func() { w.report(ctx, s.(*v1.Site), d) }
			}
		}
	})
}

// follow calls changed for each new version of an object.
func follow[T runtime.Object](ctx context.Context, client rest.Interface, resource string, example T, changed func(T)) cache.Store {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(protobufGetter{client}, resource, probe.Namespace, fields.Everything()),
		ObjectType:    example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { changed(obj.(T)) },
			UpdateFunc: func(_, obj any) { changed(obj.(T)) },
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return store
}

// protobufGetter asks for protobuf, as the generated clients do. A custom resource comes as JSON regardless.
type protobufGetter struct{ rest.Interface }

func (g protobufGetter) Get() *rest.Request { return g.Interface.Get().UseProtobufAsDefault() }

func (w *siteWriter) deliver(ctx context.Context, s *v1.Site) {
	if s.Generation == 1 {
		w.write(ctx, w.core, s, site.ConfigMap(s), corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps")
		w.write(ctx, w.core, s, site.Service(s), corev1.SchemeGroupVersion.WithKind("Service"), "services")
	}
	w.write(ctx, w.apps, s, site.Deployment(s), appsv1.SchemeGroupVersion.WithKind("Deployment"), "deployments")
	w.report(ctx, s, &appsv1.Deployment{})
}

type child interface {
	metav1.Object
	runtime.Object
}

func (w *siteWriter) write(ctx context.Context, client rest.Interface, owner *v1.Site, obj child, kind schema.GroupVersionKind, resource string) {
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetGroupVersionKind())})
	var request *rest.Request
	switch {
	case !w.Tuned:
		obj.GetObjectKind().SetGroupVersionKind(kind)
		body, err := json.Marshal(obj)
		probe.Must(err)
		request = client.Patch(types.ApplyPatchType).UseProtobufAsDefault().Name(obj.GetName()).Param("force", "true").Param("fieldValidation", "Ignore").Body(body)
	case owner.Generation == 1:
		request = client.Post().UseProtobufAsDefault().Body(obj)
	default:
		request = client.Put().UseProtobufAsDefault().Name(obj.GetName()).Body(obj)
	}
	probe.Must(request.Namespace(obj.GetNamespace()).Resource(resource).Param("fieldManager", "bare").Do(ctx).Error())
}

func (w *siteWriter) report(ctx context.Context, s *v1.Site, live *appsv1.Deployment) {
	s = s.DeepCopy()
	site.Report(s, live)
	status, err := json.Marshal(s.Status)
	probe.Must(err)
	probe.Must(w.sites.Patch(types.MergePatchType).Namespace(s.Namespace).Resource("sites").Name(s.Name).
		SubResource("status").Body(fmt.Appendf(nil, `{"status":%s}`, status)).Do(ctx).Error())
}
