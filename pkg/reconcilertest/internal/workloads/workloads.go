// Package workloads stands in for Kubernetes' workload controllers, its kubelets and a volume provisioner.
//
// Each stand-in is a function from the objects of a namespace to the next writes, so a row reaches only states that a
// cluster can be in. They are simpler than the real ones: a rollout replaces every pod at once, no pod is given a
// node, and old ReplicaSets are not kept.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// write is one request of a stand-in.
type write struct {
	method      string
	obj         kube.Object
	subresource string
}

func create(obj kube.Object) write    { return write{http.MethodPost, obj, ""} }
func update(obj kube.Object) write    { return write{http.MethodPut, obj, ""} }
func remove(obj kube.Object) write    { return write{http.MethodDelete, obj, ""} }
func setStatus(obj kube.Object) write { return write{http.MethodPut, obj, "status"} }

var verbs = map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodDelete: "delete"}

// world is the objects of one cluster that the stand-ins look at. They must not be changed.
type world []kube.Object

// all returns the objects of a type in a namespace.
func all[T kube.Object](w world, namespace string) (found []T) {
	for _, obj := range w {
		if typed, ok := obj.(T); ok && obj.GetNamespace() == namespace {
			found = append(found, typed)
		}
	}
	return found
}

// owned returns the objects of a type that owner controls, and that are not terminating.
func owned[T kube.Object](w world, owner kube.Object) []T {
	return slices.DeleteFunc(all[T](w, owner.GetNamespace()), func(obj T) bool {
		return !metav1.IsControlledBy(obj, owner) || obj.GetDeletionTimestamp() != nil
	})
}

// next returns the writes that the controller of an object makes now.
func (w world) next(obj kube.Object) []write {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return w.deployment(obj)
	case *appsv1.ReplicaSet:
		return w.replicaSet(obj)
	case *appsv1.StatefulSet:
		return w.statefulSet(obj)
	case *batchv1.Job:
		return w.job(obj)
	case *corev1.PersistentVolumeClaim:
		return bind(obj)
	case *corev1.Pod:
		return start(obj)
	}
	return nil
}

// Controllers is the stand-ins of one run.
type Controllers struct {
	clusters *cluster.Set
	clients  map[string]*cluster.Client
	decoded  map[version]kube.Object
}

type version struct {
	uid             types.UID
	resourceVersion string
}

// New returns stand-ins for every cluster of a run.
func New(clusters *cluster.Set) *Controllers {
	return &Controllers{clusters, map[string]*cluster.Client{}, map[version]kube.Object{}}
}

// Step makes the next writes of each workload or, once those have none, of each claim and pod. It describes those that
// were accepted, and returns none if nothing is left to do. A refused write is tried again at the next call.
func (c *Controllers) Step(ctx context.Context) (told []string, _ error) {
	for _, each := range c.clusters.All() {
		w, err := c.world(each)
		if err != nil {
			return nil, err
		}
		for _, leaves := range []bool{false, true} {
			var writes []write
			for _, obj := range w {
				if leaves == (obj.GetObjectKind().GroupVersionKind().Group == "") {
					writes = append(writes, w.next(obj)...)
				}
			}
			if told, _ = c.send(ctx, each, writes); len(told) > 0 {
				return told, nil
			}
		}
	}
	return nil, nil
}

func (c *Controllers) world(of *cluster.Cluster) (w world, _ error) {
	for _, obj := range of.Snapshot() {
		kind := obj.GroupVersionKind()
		if !slices.Contains([]string{"Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "Job.batch", "Pod", "PersistentVolumeClaim"}, kind.GroupKind().String()) {
			continue
		}
		v := version{obj.GetUID(), obj.GetResourceVersion()}
		if c.decoded[v] == nil {
			typed, err := decode(of, obj)
			if err != nil {
				return nil, err
			}
			typed.SetManagedFields(nil) // Without them, a write keeps those that are stored.
			c.decoded[v] = typed
		}
		w = append(w, c.decoded[v])
	}
	return w, nil
}

func decode(of *cluster.Cluster, obj *objects.Object) (kube.Object, error) {
	if of.Server != nil {
		if typed := of.Server.Typed(obj); typed != nil {
			return typed.(kube.Object), nil
		}
	}
	typed, err := scheme.Scheme.New(obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return typed.(kube.Object), runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

func (c *Controllers) send(ctx context.Context, to *cluster.Cluster, writes []write) (told []string, failed error) {
	if c.clients[to.Name] == nil {
		c.clients[to.Name] = cluster.NewClient(to, "kube-controller-manager", func() *rest.Config { return c.clusters.Connect(to, cluster.WorkloadsClient) })
	}
	for _, w := range writes {
		d := objects.Document{Object: &objects.Object{}, Cluster: to.Name}
		kind, err := kube.KindOf(w.obj)
		if err == nil {
			d.Object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(w.obj)
		}
		if err == nil {
			d.SetGroupVersionKind(kind)
			_, err = c.clients[to.Name].Do(ctx, w.method, d.Object, w.subresource, nil)
		}
		if err != nil {
			failed = errors.Join(failed, err)
			continue
		}
		told = append(told, strings.TrimSpace(fmt.Sprintf("Kubernetes: %s %s %s", verbs[w.method], d, w.subresource)))
	}
	return told, failed
}

// SetPods puts the running pods of the workloads that a document names into a state. A document with no name stands
// for all of its kind and namespace.
func (c *Controllers) SetPods(ctx context.Context, d objects.Document, state State) error {
	in := c.clusters.Get(d.Cluster)
	w, err := c.world(in)
	if err != nil {
		return err
	}
	var writes []write
	for _, obj := range w {
		if obj.GetObjectKind().GroupVersionKind().Kind != d.GetKind() || obj.GetNamespace() != d.GetNamespace() || d.GetName() != "" && d.GetName() != obj.GetName() {
			continue
		}
		for _, pod := range w.podsOf(obj) {
			if pod.Status.Phase == corev1.PodRunning {
				writes = append(writes, setStatus(inState(pod, state)))
			}
		}
	}
	if len(writes) == 0 {
		return fmt.Errorf("%s has no running pod", d)
	}
	_, err = c.send(ctx, in, writes)
	return err
}

func (w world) podsOf(obj kube.Object) []*corev1.Pod {
	if pod, ok := obj.(*corev1.Pod); ok {
		return []*corev1.Pod{pod}
	}
	pods := owned[*corev1.Pod](w, obj)
	for _, set := range owned[*appsv1.ReplicaSet](w, obj) {
		pods = append(pods, w.podsOf(set)...)
	}
	return pods
}

// ifChanged writes the status of next, unless it is as before.
func ifChanged(before, next kube.Object) []write {
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	return []write{setStatus(next)}
}

func controllerRef(owner kube.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())}
}
