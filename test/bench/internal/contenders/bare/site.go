package main

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/client/clientset/versioned"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

// writeSites sends Trimtab's four writes for each new Site: three applies and a patch of the status. It caches nothing,
// does not watch the children, and reads no reply.
func writeSites(ctx context.Context, p *probe.Probe, client kubernetes.Interface) {
	custom, err := versioned.NewForConfig(p.Config)
	probe.Must(err)
	events, err := custom.BenchV1().Sites(probe.Namespace).Watch(ctx, metav1.ListOptions{})
	probe.Must(err)
	// The server drops a watch that is read slowly.
	created := make(chan *v1.Site, 1<<16)
	go func() {
		for event := range events.ResultChan() {
			if s, ok := event.Object.(*v1.Site); ok && event.Type == watch.Added && s.Status.ObservedGeneration == 0 {
				created <- s
			}
		}
	}()
	for range probe.Workers {
		go func() {
			for s := range created {
				apply(ctx, client.CoreV1().RESTClient(), s, site.ConfigMap(s), corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps")
				apply(ctx, client.CoreV1().RESTClient(), s, site.Service(s), corev1.SchemeGroupVersion.WithKind("Service"), "services")
				apply(ctx, client.AppsV1().RESTClient(), s, site.Deployment(s), appsv1.SchemeGroupVersion.WithKind("Deployment"), "deployments")
				site.Report(s, &appsv1.Deployment{})
				status, err := json.Marshal(s.Status)
				probe.Must(err)
				probe.Must(custom.BenchV1().RESTClient().Patch(types.MergePatchType).Namespace(s.Namespace).Resource("sites").Name(s.Name).
					SubResource("status").Body(fmt.Appendf(nil, `{"status":%s}`, status)).Do(ctx).Error())
				p.Reconciled(s.Name)
			}
		}()
	}
}

type child interface {
	metav1.Object
	SetGroupVersionKind(schema.GroupVersionKind)
}

func apply(ctx context.Context, client rest.Interface, owner *v1.Site, obj child, kind schema.GroupVersionKind, resource string) {
	obj.SetGroupVersionKind(kind)
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetGroupVersionKind())})
	body, err := json.Marshal(obj)
	probe.Must(err)
	probe.Must(client.Patch(types.ApplyPatchType).UseProtobufAsDefault().Namespace(obj.GetNamespace()).Resource(resource).Name(obj.GetName()).
		Param("fieldManager", "bare").Param("force", "true").Body(body).Do(ctx).Error())
}
