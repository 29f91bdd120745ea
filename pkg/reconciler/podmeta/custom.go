package podmeta

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// customLifetime bounds how long an edited selector, or a new permission, goes unnoticed.
const customLifetime = time.Minute

// customSelectors reads spec.selector of the custom resources that control pods. Most have none and the shipped RBAC
// covers none, so one that cannot be found or may not be read is taken to have none.
type customSelectors struct {
	client rest.Interface
	known  *cache.LRUExpireCache
}

// unreadableKind spares each further controller of that kind its requests.
type unreadableKind struct{ namespace, apiVersion, kind string }

// isCustom is true if the API group has a dot, as that of a custom resource must.
func isCustom(ref *metav1.OwnerReference) bool {
	if ref == nil {
		return false
	}
	group, version, _ := strings.Cut(ref.APIVersion, "/")
	return strings.Contains(group, ".") && len(validation.IsDNS1123Subdomain(group)) == 0 && len(validation.IsDNS1035Label(version)) == 0
}

func (c customSelectors) lookup(ctx context.Context, namespace string, ref *metav1.OwnerReference) (labels.Selector, error) {
	key, kind := controllerKey{namespace, ref.UID}, unreadableKind{namespace, ref.APIVersion, ref.Kind}
	if known, ok := c.known.Get(key); ok {
		return known.(labels.Selector), nil
	}
	if _, unreadable := c.known.Get(kind); unreadable {
		return labels.Everything(), nil
	}
	body, err := c.fetch(ctx, namespace, ref)
	if apierrors.IsForbidden(err) {
		c.known.Add(kind, nil, customLifetime)
	} else if ignoreNotFound(err) != nil {
		return nil, err
	}
	selector := selectorIn(body)
	c.known.Add(key, selector, customLifetime)
	return selector, nil
}

// fetch returns nothing if the server has no such kind.
func (c customSelectors) fetch(ctx context.Context, namespace string, ref *metav1.OwnerReference) ([]byte, error) {
	get := func() *rest.Request {
		return c.client.Get().AbsPath("/apis", ref.APIVersion).SetHeader("Accept", runtime.ContentTypeJSON)
	}
	body, err := get().DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var served metav1.APIResourceList
	if err := json.Unmarshal(body, &served); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == ref.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return nil, nil
	}
	resource := served.APIResources[i]
	return get().NamespaceIfScoped(namespace, resource.Namespaced).Resource(resource.Name).Name(ref.Name).DoRaw(ctx)
}

// selectorIn ignores a spec.selector of another shape. A plain map cannot be left by adding a label.
func selectorIn(object []byte) labels.Selector {
	var fields struct {
		Spec struct {
			Selector metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	if json.Unmarshal(object, &fields) == nil {
		if selector, err := metav1.LabelSelectorAsSelector(&fields.Spec.Selector); err == nil {
			return selector
		}
	}
	return labels.Everything()
}
