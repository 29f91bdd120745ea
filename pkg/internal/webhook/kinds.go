package webhook

import (
	"context"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// kinds finds the resource of each kind by discovery, once.
type kinds struct {
	client    kubernetes.Interface
	resources map[schema.GroupVersionKind]string
}

func (k *kinds) find(ctx context.Context, kind schema.GroupVersionKind) (_ string, err error) {
	if k.resources[kind] == "" {
		k.resources[kind], err = k.discover(ctx, kind)
	}
	return k.resources[kind], err
}

func (k *kinds) discover(ctx context.Context, kind schema.GroupVersionKind) (string, error) {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	// The discovery client's own method for this takes no context.
	var list metav1.APIResourceList
	err := k.client.Discovery().RESTClient().Get().AbsPath(path.Join(root, kind.Group, kind.Version)).Do(ctx).Into(&list)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("cannot discover %s: %w", kind.GroupVersion(), err)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return resource.Name, nil
		}
	}
	return "", fmt.Errorf("the cluster does not serve %s in %s: install its CRD", kind.Kind, kind.GroupVersion())
}
