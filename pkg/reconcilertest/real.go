package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

// patience bounds each wait for a real cluster. Its garbage collector can take 30 seconds to notice a new kind.
const patience = 2 * time.Minute

// realClusters are the control planes of one table. Its rows use them in turn, and each leaves them as it found them.
type realClusters struct {
	started map[string]*realCluster
}

type realCluster struct {
	*localcluster.Cluster
	// crds stay from row to row, as long as the next wants the same, since the garbage collector is slow to learn them.
	crds map[string]*object
	// spoiled is why a row could not be cleared away.
	spoiled error
}

func (rc *realClusters) stop() (err error) {
	for _, c := range rc.started {
		err = errors.Join(err, c.spoiled, c.Stop())
	}
	return err
}

// open returns a run's view of a cluster, which has no CRD but some of those given.
func (rc *realClusters) open(r *run, name string, crds []document) (backend, error) {
	c := rc.started[name]
	if c == nil {
		started, err := localcluster.Start(context.Background(), localcluster.Options{NoWorkloads: true, Progress: os.Stderr})
		if err != nil {
			return nil, fmt.Errorf("starting a real cluster: %w", err)
		}
		c = &realCluster{Cluster: started, crds: map[string]*object{}}
		rc.started[name] = c
	}
	admin, err := kube.NewCluster(name, quiet(c.Config()), func(string, string, int) {})
	if err = errors.Join(err, c.spoiled, c.Err()); err != nil {
		return nil, err
	}
	t := &tenancy{realCluster: c, run: r, admin: admin, accounts: map[string]*rest.Config{}}
	for name, kept := range c.crds {
		if !slices.ContainsFunc(crds, func(d document) bool { return reflect.DeepEqual(d.object, kept) }) {
			delete(c.crds, name)
			err = errors.Join(err, t.remove(kept))
		}
	}
	return t, err
}

// tenancy is one run's use of a real cluster.
type tenancy struct {
	*realCluster
	run   *run
	admin *kube.Cluster
	// made is what was stored past the run's journal.
	made     []*object
	accounts map[string]*rest.Config
	closers  []func()
}

// eventually repeats try until it succeeds, or patience ends.
func eventually(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (t *tenancy) mapping(kind schema.GroupVersionKind) (kube.Resource, bool) {
	resource, err := t.admin.Resource(context.Background(), kind)
	return resource, err == nil
}

func (t *tenancy) send(method string, obj *object, subresource string, p *patch) (*object, error) {
	resource, err := t.admin.Resource(context.Background(), obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return send(context.Background(), t.admin.REST, resource, method, obj, subresource, p)
}

// seed cannot keep a given UID, generation or time.
func (t *tenancy) seed(given *object) (*object, error) {
	obj := &object{Object: withoutServerMetadata(given)}
	isCRD := obj.GroupVersionKind() == crdKind
	if isCRD && reflect.DeepEqual(t.crds[obj.GetName()], given) {
		return t.send(http.MethodGet, obj, "", nil)
	}
	live, err := t.send(http.MethodPost, obj, "", nil)
	if apierrors.IsAlreadyExists(err) {
		data, _ := obj.MarshalJSON() // Decoded JSON always encodes.
		live, err = t.send(http.MethodPatch, obj, "", &patch{types.MergePatchType, data})
	}
	if err != nil {
		return nil, err
	}
	resource, _ := t.mapping(obj.GroupVersionKind())
	t.run.journal.wrote(t.admin.Name, resource.GroupVersionResource)
	if isCRD {
		t.crds[obj.GetName()] = given
		return live, t.awaitServed(live)
	}
	t.made = append(t.made, live)
	if status := obj.Object["status"]; status != nil && resource.Status {
		data, _ := (&object{Object: map[string]any{"status": status}}).MarshalJSON()
		live, err = t.send(http.MethodPatch, live, "status", &patch{types.MergePatchType, data})
	}
	if err == nil && obj.GetKind() == "Namespace" {
		_, err = t.ensureAccount(obj.GetName(), "default")
	}
	if err == nil && given.GetDeletionTimestamp() != nil {
		_, err = t.send(http.MethodDelete, live, "", nil)
	}
	return live, err
}

func (t *tenancy) awaitServed(crd *object) error {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	return eventually(func() error {
		for _, item := range versions {
			if version, _ := item.(map[string]any); version["served"] == true {
				resource, err := t.admin.Resource(context.Background(), schema.GroupVersionKind{Group: group, Version: fmt.Sprint(version["name"]), Kind: kind})
				if err == nil {
					_, err = listAt(context.Background(), t.admin.REST, resource.Path("", ""))
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (t *tenancy) snapshot() (all []*object) {
	j := &t.run.journal
	var resources []schema.GroupVersionResource
	j.update(func() { resources = slices.Clone(j.written[t.admin.Name]) })
	listed := map[types.UID]bool{}
	for _, resource := range resources {
		items, err := listAt(context.Background(), t.admin.REST, kube.Resource{GroupVersionResource: resource}.Path("", ""))
		if err != nil && !apierrors.IsNotFound(err) {
			t.run.abort(badRow, fmt.Sprintf("listing %s: %v", resource.Resource, err))
		}
		for _, obj := range items {
			if _, ours := j.sighting(obj.GetUID()); ours && !listed[obj.GetUID()] {
				all, listed[obj.GetUID()] = append(all, obj), true
			}
		}
	}
	return all
}

// close removes all that the run stored. The cluster is the table's own, so nothing else can be in the way.
func (t *tenancy) close() {
	for _, f := range t.closers {
		f()
	}
	doomed := slices.Concat(t.snapshot(), t.made)
	var last []*object
	for _, obj := range doomed {
		if kind := obj.GetKind(); kind == "Namespace" || kind == crdKind.Kind {
			last = append(last, obj)
		} else {
			t.spoiled = errors.Join(t.spoiled, t.remove(obj))
		}
	}
	for _, obj := range last {
		if obj.GetKind() == crdKind.Kind {
			delete(t.crds, obj.GetName())
		}
		t.spoiled = errors.Join(t.spoiled, t.remove(obj))
	}
	t.admin.Close()
}

// remove deletes an object whatever holds it, and waits until it is gone.
func (t *tenancy) remove(obj *object) error {
	isNamespace := obj.GetKind() == "Namespace"
	if isNamespace && (obj.GetName() == "default" || strings.HasPrefix(obj.GetName(), "kube-")) {
		_, err := t.send(http.MethodPatch, obj, "", &patch{types.MergePatchType, []byte(`{"metadata":{"labels":null,"annotations":null}}`)})
		return err
	}
	if _, served := t.mapping(obj.GroupVersionKind()); !served {
		return nil
	}
	err := eventually(func() error {
		_, _ = t.send(http.MethodDelete, obj, "", nil) // What matters is whether it is still there.
		live, err := t.send(http.MethodGet, obj, "", nil)
		switch {
		case apierrors.IsNotFound(err), err == nil && live.GetUID() != obj.GetUID() && obj.GetUID() != "":
			return nil
		case err != nil:
			return err
		case isNamespace:
			// The namespace controller would take five seconds to find it empty.
			_, _ = t.send(http.MethodDelete, accountNamed(obj.GetName(), "default"), "", nil)
			live.SetFinalizers(nil)
			delete(live.Object, "spec")
			_, err = t.send(http.MethodPut, live, "finalize", nil)
		case obj.GetKind() != crdKind.Kind:
			_, err = t.send(http.MethodPatch, obj, "", &patch{types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)})
		}
		return errors.Join(errors.New("it is still there"), err)
	})
	if err != nil {
		return fmt.Errorf("clearing away %s: %w", identify(t.admin.Name, obj), err)
	}
	return nil
}
