package webhook

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// kinds finds the resource of each hook's kind by discovery, once.
type kinds struct {
	client    kubernetes.Interface
	logger    *zap.Logger
	resources map[schema.GroupVersionKind]string

	mu       sync.Mutex
	problems map[string]error // by hook
}

// resolve looks for the kinds that are not yet known, and says whether it has them all.
func (k *kinds) resolve(ctx context.Context, hooks []*Hook) bool {
	all := true
	for _, hook := range hooks {
		var err error
		if k.resources[hook.Kind] == "" {
			k.resources[hook.Kind], err = k.discover(ctx, hook.Kind)
		}
		all = all && err == nil
		k.mu.Lock()
		known := k.problems[hook.Name] != nil
		k.problems[hook.Name] = err
		k.mu.Unlock()
		if err != nil && !known && ctx.Err() == nil {
			k.logger.Warn("An admission handler is waiting for its kind", zap.String("handler", hook.Name), zap.Error(err))
		}
	}
	return all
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

func (k *kinds) problem(hook string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.problems[hook]
}
