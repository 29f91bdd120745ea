//go:build linux

package soak

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// quiet is how long nothing must have been written, so that a state which is only passed through does not count.
const quiet = 300 * time.Millisecond

// converge wants the cluster to come to rest in the expected state. The churn must have stopped.
func (r *rig) converge() {
	r.t.Helper()
	began := time.Now()
	r.must(r.await("the last changes to be accepted", r.world.settle))
	want := r.world.expected()
	var got *census
	r.must(r.await("the cluster to converge", func() (err error) {
		if since := time.Since(time.Unix(0, r.network.lastWrite.Load())); since < quiet {
			return errors.New("the processes go on writing")
		}
		if got, err = r.census(); err != nil {
			return err
		}
		return errors.Join(got.differences(want), got.checkRevisions(r.world.redefined.Load()))
	}))
	if trespass := r.network.trespass.Load(); trespass != nil {
		r.t.Fatalf("an object that is only selected was touched: %s", *trespass)
	}
	r.must(r.world.checkAnchors(got))
	r.logf("%d objects converged in %.1f s", len(want), time.Since(began).Seconds())
}

// census is what exists in the tenants' namespaces.
type census struct {
	objects map[ref]*unstructured.Unstructured
	byUID   map[types.UID]ref
}

func (r *rig) census() (*census, error) {
	c := &census{objects: map[ref]*unstructured.Unstructured{}, byUID: map[types.UID]ref{}}
	for _, k := range []kind{applications, bindings, sigApps, configMaps, deployments, services, pods, revisions} {
		list, err := r.dynamic.Resource(k.resource()).List(r.ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, object := range list.Items {
			kubernetes := object.GetName() == "kube-root-ca.crt" || k == pods && metav1.GetControllerOf(&object) != nil
			if strings.HasPrefix(object.GetNamespace(), tenantPrefix) && !kubernetes {
				at := ref{k, object.GetNamespace(), object.GetName()}
				c.objects[at], c.byUID[object.GetUID()] = &object, at
			}
		}
	}
	return c, nil
}

// differences finds a missing, orphaned, duplicated, stale or touched object, and one that a finalizer holds.
func (c *census) differences(want state) error {
	all := maps.Clone(want)
	for at := range c.objects {
		if at.kind != revisions {
			all[at] = want[at]
		}
	}
	var lines []string
	for at, wanted := range all {
		if got := c.says(at); got != wanted {
			line := fmt.Sprintf("\n%s\n  want %s\n  got  %s", at, cmp.Or(wanted, "nothing"), cmp.Or(got, "nothing"))
			if object := c.objects[at]; object != nil && ready(object)["message"] != nil {
				line += fmt.Sprintf("\n  %v: %v", ready(object)["reason"], ready(object)["message"])
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return unless(len(lines) == 0, "%s", strings.Join(lines, ""))
}

func (c *census) says(at ref) (text string) {
	object := c.objects[at]
	if object == nil {
		return ""
	}
	switch at.kind {
	case applications, bindings, sigApps:
		var members []string
		for _, m := range slices.Concat(items(object, "members"), items(object, "components")) {
			members = append(members, fmt.Sprint(m["kind"], "/", m["name"]))
		}
		text = saysOwner(ready(object)["status"] == "True", members) +
			when(field(object, "status", "observedGeneration") != object.GetGeneration(), ", of an earlier generation")
	case pods:
		text = "queue " + object.GetAnnotations()[queueKey]
	default:
		text = c.saysContent(object)
	}
	return text + when(object.GetDeletionTimestamp() != nil, fmt.Sprint(", held by ", object.GetFinalizers()))
}

func (c *census) saysContent(object *unstructured.Unstructured) string {
	content := cmp.Or(field(object, "data", "text"), field(object, "spec", "replicas"), field(object, "spec", "type"))
	for key, uid := range object.GetLabels() {
		if strings.HasPrefix(key, "owner.trimtab.dev/") {
			return saysChild(c.owner(types.UID(uid)), content)
		}
	}
	text := fmt.Sprint(content) + when(strings.HasPrefix(object.GetName(), bystanderPrefix), ", version "+object.GetResourceVersion())
	for _, owner := range object.GetOwnerReferences() {
		text += ", adopted by " + c.owner(owner.UID).String()
	}
	return text
}

func (c *census) owner(uid types.UID) ref {
	return cmp.Or(c.byUID[uid], ref{namespace: "gone", name: string(uid)})
}

// checkRevisions wants each to have a live owner, and an Application to have made none without a change.
func (c *census) checkRevisions(redefined int64) (err error) {
	made := map[ref]int64{}
	for at, object := range c.objects {
		if at.kind != revisions {
			continue
		}
		owners := object.GetOwnerReferences()
		if len(owners) != 1 || c.objects[c.owner(owners[0].UID)] == nil {
			return fmt.Errorf("%s is an orphan: its owners are %v", at, owners)
		}
		made[c.owner(owners[0].UID)]++
	}
	for owner, n := range made {
		changes := c.objects[owner].GetGeneration() + redefined
		err = errors.Join(err, unless(owner.kind != applications || n <= changes, "%s has %d revisions after %d changes", owner, n, changes))
	}
	return err
}

func field(object *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value
}

// items returns a list in the status.
func items(object *unstructured.Unstructured, name string) (all []map[string]any) {
	list, _ := field(object, "status", name).([]any)
	for _, item := range list {
		all = append(all, item.(map[string]any))
	}
	return all
}

func ready(object *unstructured.Unstructured) map[string]any {
	for _, condition := range items(object, "conditions") {
		if condition["type"] == "Ready" {
			return condition
		}
	}
	return nil
}
