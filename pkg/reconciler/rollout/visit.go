package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

var (
	routes   = schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}
	services = corev1.SchemeGroupVersion.WithResource("services")
)

// visit is one look at a borrowed route.
type visit struct {
	v1alpha1.BorrowedRoute
	borrower metav1.Object

	// wanted is set if a cluster's stage needs the route. Otherwise it is only put back.
	wanted      bool
	owner       types.UID
	stage       v1alpha1.RolloutStage
	weight      int32
	rollingBack bool

	// problem says why the weight is not in force, and clean that the route names no canary of ours.
	problem string
	clean   bool
}

// run returns an error only if a retry may fix it.
func (v *visit) run(ctx context.Context, client dynamic.Interface) error {
	err := v.steer(ctx, client)
	_, lasting := errors.AsType[*render.Error](err)
	switch {
	case err == nil:
		return nil
	case apierrors.IsUnexpectedServerError(err):
		v.problem = "the server's reply is not a Kubernetes Status"
	case apierrors.IsForbidden(err) && v.Cluster == v1alpha1.LocalCluster:
		v.problem = fmt.Sprintf("ServiceAccount %s needs get and patch on it: %v", v.ServiceAccountName, err)
	default:
		v.problem = err.Error()
	}
	if lasting || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return fmt.Errorf("HTTPRoute %s/%s in cluster %s: %s", v.Namespace, v.Name, v.Cluster, v.problem)
}

func (v *visit) steer(ctx context.Context, client dynamic.Interface) error {
	own := client.Resource(routes).Namespace(v.Namespace)
	live, err := own.Get(ctx, v.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// With no route there is no traffic to take off a canary.
		if v.clean = true; v.stage == v1alpha1.StageCanary {
			v.problem = "it does not exist"
		}
		return nil
	} else if err != nil {
		return err
	}
	want := rollout.PutBack(live, v.borrower)
	if v.stage == v1alpha1.StageCanary || v.weight > 0 {
		canaries, err := v.canaries(ctx, client.Resource(services).Namespace(v.Namespace), want)
		if err == nil {
			want, err = rollout.Borrow(want, v.borrower, canaries, v.weight)
		}
		if err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(want, live) {
		if live, err = own.Patch(ctx, v.Name, types.MergePatchType, patchOf(live, want), metav1.PatchOptions{FieldManager: "rollout"}); err != nil {
			return err
		}
	}
	v.clean, v.problem = v.weight == 0, rollout.Unrouted(live, v.rollingBack)
	return nil
}

// canaries returns the copies of the owner's Services that a route leads to, by their primaries' names.
func (v *visit) canaries(ctx context.Context, client dynamic.ResourceInterface, route *unstructured.Unstructured) (map[string]*unstructured.Unstructured, error) {
	const unfit render.Reason = "RouteUnfit"
	if v.owns(route) {
		return nil, render.Errorf(unfit, "the components render it: name it in spec.traffic.route instead")
	}
	canaries, leads := map[string]*unstructured.Unstructured{}, false
	for _, name := range rollout.Backends(route) {
		primary, err := client.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || err == nil && !v.owns(primary) {
			continue
		} else if err != nil {
			return nil, err
		}
		leads = true
		if canary, err := client.Get(ctx, rollout.CanaryName(name), metav1.GetOptions{}); err == nil && v.owns(canary) {
			canaries[name] = canary
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if !leads && v.stage == v1alpha1.StageCanary {
		return nil, render.Errorf(unfit, "none of its backends is a Service that the components render")
	}
	return canaries, nil
}

// owns goes by the label that pkg/children gives each child.
func (v *visit) owns(u *unstructured.Unstructured) bool {
	for key, value := range u.GetLabels() {
		if strings.HasPrefix(key, "owner.trimtab.dev/") && value == string(v.owner) {
			return true
		}
	}
	return false
}

// patchOf changes rules and annotations, and only of the version that was read.
func patchOf(live, want *unstructured.Unstructured) []byte {
	annotations := map[string]*string{}
	for key := range live.GetAnnotations() {
		annotations[key] = nil
	}
	for key, value := range want.GetAnnotations() {
		annotations[key] = &value
	}
	rules, _, _ := unstructured.NestedFieldNoCopy(want.Object, "spec", "rules")
	// What was read as JSON can be written as JSON.
	patch, _ := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": live.GetResourceVersion(), "annotations": annotations},
		"spec":     map[string]any{"rules": rules},
	})
	return patch
}
