package tree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// application holds what is shown of either kind, and of a binding. They spell alike what they share.
type application struct {
	Spec struct {
		Descriptor v1alpha1.Descriptor `json:"descriptor"`
		Info       []v1beta1.InfoItem  `json:"info"`
		Placement  string              `json:"placement"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64                      `json:"observedGeneration"`
		Conditions         []condition                `json:"conditions"`
		ComponentsReady    string                     `json:"componentsReady"`
		Members            []v1alpha1.Member          `json:"members"`
		Components         []v1alpha1.Member          `json:"components"`
		Desired            v1alpha1.Snapshot          `json:"desired"`
		CurrentRevision    string                     `json:"currentRevision"`
		Clusters           []v1alpha1.ClusterDelivery `json:"clusters"`
	} `json:"status"`
}

type condition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// describe turns an Application or a binding into a node, from the object alone.
func describe(obj *unstructured.Unstructured) Node {
	node := Node{Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
	var app application
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &app); err != nil {
		node.Status, node.Message = health.Unknown, "it does not fit its schema: "+err.Error()
		return node
	}
	node.Descriptor, node.ComponentsReady = app.Spec.Descriptor, app.Status.ComponentsReady
	for _, item := range app.Spec.Info {
		if item.Value != "" {
			node.Info = append(node.Info, Info{item.Name, item.Value})
		}
	}
	app.judge(obj, &node)
	node.Placement, node.Revision = app.Spec.Placement, revisions(app.Status.CurrentRevision, "desired", app.Status.Desired.Revision)
	node.Clusters = clusters(app.Status.Clusters)
	for _, c := range app.Status.Conditions {
		if c.remarkable(node.Group) && !strings.Contains(node.Message, c.Message) {
			node.Conditions = append(node.Conditions, fmt.Sprintf("%s=%s: %s", c.Type, c.Status, c.Message))
		}
	}
	for _, m := range slices.Concat(app.Status.Members, app.Status.Components) {
		node.Members = append(node.Members, Node{
			Group: m.Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name, Component: m.Component, Cluster: m.Cluster,
			Status: cmp.Or(health.Status(m.Status), health.Unknown), Message: m.Message, Canary: m.Canary,
		})
	}
	_, total, _ := strings.Cut(node.ComponentsReady, "/")
	if count, err := strconv.Atoi(total); err == nil {
		node.Unlisted = max(0, count-len(node.Members))
	}
	return node
}

func (a *application) judge(obj *unstructured.Unstructured, node *Node) {
	ready := condition{Message: "its status has no Ready condition"}
	if i := slices.IndexFunc(a.Status.Conditions, func(c condition) bool { return c.Type == "Ready" }); i >= 0 {
		ready = a.Status.Conditions[i]
	}
	observed := a.Status.ObservedGeneration
	node.Stale = observed != obj.GetGeneration()
	switch {
	case obj.GetDeletionTimestamp() != nil:
		result := health.OfMetadata(obj)
		// The controller says there what a deletion waits for.
		if node.Status, node.Message = result.Status, result.Message; ready.Status != corev1.ConditionTrue && ready.Reason != "" && ready.Message != "" {
			node.Message += ": " + ready.Message
		}
	case observed == 0 && len(a.Status.Conditions) == 0:
		node.Status, node.Message = health.Unknown, "no status has been written; is the controller running?"
	case node.Stale:
		node.Status = health.Unknown
		node.Message = fmt.Sprintf("the status is older than the spec: it describes generation %d, not %d", observed, obj.GetGeneration())
	case ready.Status == corev1.ConditionTrue:
		node.Status = health.Ready
	default:
		node.Status, node.Message = health.InProgress, cmp.Or(ready.Message, ready.Reason, "its controller gives no reason")
	}
}

// remarkable leaves out the conditions that are known to say that all is well.
func (c condition) remarkable(group string) bool {
	switch {
	case c.Type == "Ready":
		return false
	case group == trimtabApps.Group:
		// MembersVisible names the kinds that were left out even while it is True.
		return c.Status != corev1.ConditionTrue || c.Type == string(v1alpha1.ConditionMembersVisible)
	default:
		return c.Type != string(v1beta1.ConditionError) || c.Status != corev1.ConditionFalse
	}
}
