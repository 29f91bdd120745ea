package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

const scaleSubresource = "scale"

// wholeSubresources are those whose writes a handler can be shown as writes to the object.
var wholeSubresources = []string{scaleSubresource, "status", "ephemeralcontainers", "resize", "finalize", "approval"}

// validatesScale reports whether a handler sees writes to scale by default. The API server tries selectors and
// conditions on the Scale, where those written for the object mean something else.
func validatesScale(hook *webhook.Hook) bool {
	return !hook.Mutating && hook.ObjectSelector == nil && len(hook.MatchConditions) == 0 &&
		(len(hook.Operations) == 0 || slices.Contains(hook.Operations, Update)) &&
		slices.ContainsFunc(hook.Kinds, func(kind schema.GroupVersionKind) bool {
			return mayBeCustom(kind.Group) || kind.Group == "apps" || kind.Kind == "ReplicationController"
		})
}

// mayBeCustom relies on the dot that a CRD's group must have. No built-in kind with a scale subresource has one.
func mayBeCustom(group string) bool { return strings.Contains(group, ".") }

// wholeObjectRequest turns a write to scale into the update of the object that it amounts to. It reads the object from
// the API server, which runs admission again if the object changes before the write is stored.
func wholeObjectRequest(ctx context.Context, req *admissionv1.AdmissionRequest) (*admissionv1.AdmissionRequest, error) {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return nil, host.ErrNoScope
	}
	cluster := scope.Host.Cluster
	resource := kube.Resource{GroupVersionResource: schema.GroupVersionResource(req.Resource), Namespaced: req.Namespace != ""}
	field, err := replicasField(ctx, cluster, resource.GroupVersionResource)
	if err != nil {
		return nil, err
	}
	stored, err := kube.Body(ctx, cluster.REST.Get().AbsPath(resource.Path(req.Namespace, req.Name)))
	if err != nil {
		return nil, fmt.Errorf("reading the object that is being scaled: %w", err)
	}
	var obj unstructured.Unstructured
	if err := obj.UnmarshalJSON(stored); err != nil {
		return nil, fmt.Errorf("decoding the object that is being scaled: %w", err)
	}
	if err := unstructured.SetNestedField(obj.Object, gjson.GetBytes(req.Object.Raw, "spec.replicas").Int(), field...); err != nil {
		return nil, err
	}
	whole := *req
	whole.Kind, whole.OldObject.Raw = metav1.GroupVersionKind(obj.GroupVersionKind()), stored
	whole.Object.Raw, err = json.Marshal(obj.Object)
	return &whole, err
}

// replicasField returns the path of the field that a resource's scale subresource sets.
func replicasField(ctx context.Context, cluster *kube.Cluster, resource schema.GroupVersionResource) ([]string, error) {
	if !mayBeCustom(resource.Group) {
		return []string{"spec", "replicas"}, nil
	}
	name := resource.GroupResource().String()
	crd, err := kube.Body(ctx, cluster.REST.Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", name))
	if err != nil {
		return nil, fmt.Errorf("reading which field the scale subresource sets: %w", err)
	}
	for _, version := range gjson.GetBytes(crd, "spec.versions").Array() {
		if path := version.Get("subresources.scale.specReplicasPath").Str; path != "" && version.Get("name").Str == resource.Version {
			return strings.Split(strings.TrimPrefix(path, "."), "."), nil
		}
	}
	return nil, fmt.Errorf("the CRD %s has no scale subresource in %s", name, resource.Version)
}
