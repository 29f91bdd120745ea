package tree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/health"
)

// The kinds of the nodes that are no objects.
const (
	clusterKind   = "Cluster"
	componentKind = "Component"
	canaryKind    = "Canary"
)

func (n *Node) remote() bool { return n.Cluster != "" && n.Cluster != v1alpha1.LocalCluster }

func revisions(current, role, other string) string {
	if other == "" || other == current {
		return current
	}
	return strings.TrimPrefix(current+", "+role+" "+other, ", ")
}

func clusters(deliveries []v1alpha1.ClusterDelivery) (nodes []Node) {
	for _, d := range deliveries {
		cluster := Node{
			Kind: clusterKind, Name: d.Name, Status: health.Status(d.Status), Message: d.Message,
			Revision: revisions(d.Snapshot.Revision, "canary", d.Canary.Revision),
		}
		for _, c := range d.Components {
			component := Node{Kind: componentKind, Name: c.Name, Status: health.Status(c.Status), Message: c.Message}
			if c.Canary {
				component.Kind = canaryKind
			}
			cluster.Components = append(cluster.Components, component)
		}
		nodes = append(nodes, cluster)
	}
	return nodes
}

// branches arranges what is under a node for drawing: each member goes under its component or else its cluster. The
// controller's own cluster gets no level if it is the only one.
func (n *Node) branches() []Node {
	rest := slices.Clone(n.Members)
	take := func(belongs func(Node) bool) (taken []Node) {
		rest = slices.DeleteFunc(rest, func(m Node) bool {
			if belongs(m) {
				taken = append(taken, m)
			}
			return belongs(m)
		})
		return taken
	}
	// A binding that is also a member is drawn once, in full.
	take(func(m Node) bool {
		return !m.remote() && slices.ContainsFunc(n.Bindings, func(b Node) bool { return b.identity() == m.identity() })
	})
	branches := slices.Concat(n.Rollouts, n.Components)
	for _, cluster := range n.Clusters {
		inside := func(m Node) bool { return cmp.Or(m.Cluster, v1alpha1.LocalCluster) == cluster.Name }
		cluster.Components = slices.Clone(cluster.Components)
		for i, c := range cluster.Components {
			cluster.Components[i].Members = take(func(m Node) bool {
				return inside(m) && m.Component == c.Name && m.Canary == (c.Kind == canaryKind)
			})
		}
		if len(n.Clusters) == 1 && cluster.Name == v1alpha1.LocalCluster {
			branches = append(branches, cluster.Components...)
			continue
		}
		cluster.Members = take(inside)
		branches = append(branches, cluster)
	}
	return slices.Concat(branches, rest, n.Bindings)
}

// attach gives Applications their bindings and rollouts, and says which of those kinds may not be read.
func (r *Reader) attach(ctx context.Context, applications []Node) (warnings []string, err error) {
	if !slices.ContainsFunc(applications, func(n Node) bool { return n.Group == trimtabApps.Group }) {
		return nil, nil
	}
	var lists [2][]*unstructured.Unstructured
	for i, name := range []string{"applicationbindings", "applicationdeployments"} {
		resource := v1alpha1.SchemeGroupVersion.WithResource(name)
		if lists[i], err = r.optional(ctx, resource); apierrors.IsForbidden(err) {
			warnings = append(warnings, fmt.Sprintf("%s are left out: %v", name, err))
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", resource.GroupResource(), err)
		}
	}
	join(applications, lists[0], lists[1])
	return warnings, nil
}

// optional lists a kind, sorted by name, that the cluster need not serve.
func (r *Reader) optional(ctx context.Context, resource schema.GroupVersionResource) ([]*unstructured.Unstructured, error) {
	found, err := r.source.fetch(ctx, request{resource: resource, namespace: r.query.Namespace})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && r.absent(resource) {
		return nil, nil
	}
	slices.SortFunc(found, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found, err
}

func join(applications []Node, bindings, deployments []*unstructured.Unstructured) {
	named := func(obj *unstructured.Unstructured, kind, field string) identity {
		name, _, _ := unstructured.NestedString(obj.Object, "spec", field)
		return identity{trimtabApps.Group, kind, obj.GetNamespace(), name}
	}
	rollouts, bound := map[identity][]Node{}, map[identity][]Node{}
	for _, obj := range deployments {
		owner := named(obj, "Application", "application")
		if owner.name == "" {
			owner = named(obj, "ApplicationBinding", "binding")
		}
		rollouts[owner] = append(rollouts[owner], describeRollout(obj))
	}
	for _, obj := range bindings {
		binding, owner := describe(obj), named(obj, "Application", "application")
		binding.Rollouts = rollouts[binding.identity()]
		bound[owner] = append(bound[owner], binding)
	}
	for i := range applications {
		app := &applications[i]
		app.Rollouts, app.Bindings = rollouts[app.identity()], bound[app.identity()]
	}
}

func describeRollout(obj *unstructured.Unstructured) Node {
	node := Node{Group: trimtabApps.Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
	var d v1alpha1.ApplicationDeployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &d); err != nil {
		node.Status, node.Message = health.Unknown, "it does not fit its schema: "+err.Error()
		return node
	}
	var shared application
	shared.Status.ObservedGeneration = d.Status.ObservedGeneration
	for _, c := range d.Status.Conditions {
		shared.Status.Conditions = append(shared.Status.Conditions, condition{string(c.Type), c.Status, c.Reason, c.Message})
	}
	if shared.judge(obj, &node); node.Status == health.InProgress && d.Status.Phase == v1alpha1.RolloutRolledBack {
		node.Status = health.Failed
	}
	if node.Progress = string(d.Status.Phase); d.Status.Updated != "" {
		node.Progress += ", " + d.Status.Updated + " clusters updated"
	}
	if d.Status.Weight != nil {
		node.Progress += fmt.Sprintf(", %d%% of requests to the canary", *d.Status.Weight)
	}
	return node
}
