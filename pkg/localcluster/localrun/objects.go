package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const pollInterval = 500 * time.Millisecond

type object = unstructured.Unstructured

// readPaths reads files and folders as kubectl apply -f would, but for hidden files, which editors and macOS leave.
func readPaths(paths []string) ([]*object, error) {
	documents, err := manifest.Reader{AllowEmptyFolders: true}.Read(paths...)
	if err != nil {
		return nil, err
	}
	objects := make([]*object, len(documents))
	for i, d := range documents {
		if objects[i] = d.Unstructured(); objects[i].GetName() == "" {
			return nil, d.Errorf(nil, "an object needs metadata.name")
		}
	}
	return objects, nil
}

// awaitsKo picks out the program's own Deployment or StatefulSet, which would look Ready here while nothing ran in it.
func awaitsKo(obj *object) bool {
	containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "template", "spec", "containers")
	return obj.GroupVersionKind().Group == "apps" && slices.ContainsFunc(containers, func(container any) bool {
		fields, _ := container.(map[string]any)
		image, _ := fields["image"].(string)
		return strings.HasPrefix(image, "ko://")
	})
}

// apply marks each object as kubectl apply does, so that a later one can remove fields, and does not warn.
func apply(ctx context.Context, cluster *localcluster.Cluster, objects []*object) error {
	manifests := make([][]byte, len(objects))
	for i, obj := range objects {
		applied, err := obj.MarshalJSON()
		if err != nil {
			return err
		}
		// A CRD can be larger than annotations may be.
		if obj.GetKind() != "CustomResourceDefinition" {
			_ = unstructured.SetNestedField(obj.Object, string(applied), "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		}
		if manifests[i], err = obj.MarshalJSON(); err != nil {
			return err
		}
	}
	return cluster.Apply(ctx, manifests...)
}

// report prints each change to the objects' Ready conditions, and returns why ctx or the cluster ended.
func report(ctx context.Context, cluster *localcluster.Cluster, objects []*object) error {
	client, err := dynamic.NewForConfig(cluster.Config())
	if err != nil {
		return err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(cluster.Config())
	if err != nil {
		return err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds))
	last := make([]string, len(objects))
	for {
		for i, obj := range objects {
			kind := obj.GroupVersionKind()
			mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
			if err != nil {
				continue
			}
			namespace := ""
			if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
				namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
			}
			state := describe(client.Resource(mapping.Resource).Namespace(namespace).Get(ctx, obj.GetName(), metav1.GetOptions{}))
			if state != "" && state != last[i] {
				say("%s %s: %s", kind.Kind, strings.TrimPrefix(namespace+"/"+obj.GetName(), "/"), state)
				last[i] = state
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-cluster.Done():
			return cluster.Err()
		case <-time.After(pollInterval):
		}
	}
}

// describe returns "" if there is nothing to tell.
func describe(live *object, err error) string {
	if apierrors.IsNotFound(err) {
		return "deleted"
	}
	var fields struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &fields) != nil {
		return ""
	}
	ready := meta.FindStatusCondition(fields.Status.Conditions, "Ready")
	switch {
	case ready == nil:
		return ""
	case ready.Status == metav1.ConditionTrue:
		return "Ready"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", cmp.Or(ready.Reason, "not Ready"), ready.Message), ": ")
}
