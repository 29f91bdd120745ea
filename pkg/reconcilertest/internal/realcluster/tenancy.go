package realcluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Tenancy is one run's use of a real cluster, and a [cluster.Backend].
type Tenancy struct {
	plane  *plane
	admin  *kube.Cluster
	client *cluster.Client
	run    Run
	// made is what was stored past the ledger.
	made     []*object
	accounts map[string]*rest.Config
	closers  []func()

	mu      sync.Mutex
	written []schema.GroupVersionResource
}

// Run is what a tenancy takes from its run.
type Run struct {
	Ledger *cluster.Ledger
	// CRDs may stay from an earlier row. Any other is removed.
	CRDs []objects.Document
	// Fail is told of errors that no caller can be.
	Fail func(error)
	// OwnerPermissions leaves it to the row's RBAC to allow blockOwnerDeletion, which the control plane checks.
	OwnerPermissions bool
	// Converter returns the converter of a kind, or nil.
	Converter func(schema.GroupKind) *webhook.Converter
}

// Open returns a run's view of a cluster.
func (p *Pool) Open(name string, run Run) (*Tenancy, error) {
	c, err := p.plane(name)
	if err != nil {
		return nil, err
	}
	t := &Tenancy{plane: c, run: run, accounts: map[string]*rest.Config{}}
	if t.admin, err = kube.NewCluster(name, t.Config("", ""), func(string, string, int) {}); err != nil {
		return nil, err
	}
	t.client = cluster.NewClient(&cluster.Cluster{Backend: t, Name: name}, cluster.RowClient, func() *rest.Config { return t.Config("", "") })
	c.converters.find.Store(&run.Converter)
	for name, kept := range c.crds {
		if !slices.ContainsFunc(run.CRDs, func(d objects.Document) bool { return reflect.DeepEqual(c.converters.register(d.Object), kept) }) {
			delete(c.crds, name)
			err = errors.Join(err, t.remove(kept))
		}
	}
	return t, err
}

// Wrote notes a resource that [Tenancy.Snapshot] must list.
func (t *Tenancy) Wrote(resource schema.GroupVersionResource) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.written, resource) {
		t.written = append(t.written, resource)
	}
}

func (t *Tenancy) send(method string, obj *object, subresource string, p *cluster.Patch) (*object, error) {
	return t.client.Send(context.Background(), method, obj, subresource, p)
}

func mergePatch(data []byte) *cluster.Patch {
	return &cluster.Patch{Type: types.MergePatchType, Data: data}
}

// Mapping implements [cluster.Backend].
func (t *Tenancy) Mapping(kind schema.GroupVersionKind) (kube.Resource, bool) {
	resource, err := t.admin.Resource(context.Background(), kind)
	return resource, err == nil
}

// Seed cannot keep a given UID, generation or time.
func (t *Tenancy) Seed(given *object) (*object, error) {
	given = t.plane.converters.register(given)
	obj := &object{Object: objects.WithoutServerMetadata(given)}
	isCRD := obj.GroupVersionKind() == objects.CRDKind
	if isCRD && reflect.DeepEqual(t.plane.crds[obj.GetName()], given) {
		return t.send(http.MethodGet, obj, "", nil)
	}
	live, err := t.send(http.MethodPost, obj, "", nil)
	if apierrors.IsAlreadyExists(err) {
		data, _ := obj.MarshalJSON() // Decoded JSON always encodes.
		live, err = t.send(http.MethodPatch, obj, "", mergePatch(data))
	}
	if err != nil {
		return nil, err
	}
	resource, _ := t.Mapping(obj.GroupVersionKind())
	t.Wrote(resource.GroupVersionResource)
	if isCRD {
		t.plane.crds[obj.GetName()] = given
		return live, t.AwaitServed(live)
	}
	t.made = append(t.made, live)
	if status := obj.Object["status"]; status != nil && resource.Status {
		data, _ := (&object{Object: map[string]any{"status": status}}).MarshalJSON()
		live, err = t.send(http.MethodPatch, live, "status", mergePatch(data))
	}
	if err == nil && obj.GetKind() == "Namespace" {
		_, err = t.ensureAccount(obj.GetName(), "default")
	}
	if err == nil && given.GetDeletionTimestamp() != nil {
		_, err = t.send(http.MethodDelete, live, "", nil)
	}
	return live, err
}

// AwaitServed implements [cluster.Backend].
func (t *Tenancy) AwaitServed(crd *object) error {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	return eventually(func() error {
		for _, item := range versions {
			if version, _ := item.(map[string]any); version["served"] == true {
				resource, err := t.admin.Resource(context.Background(), schema.GroupVersionKind{Group: group, Version: fmt.Sprint(version["name"]), Kind: kind})
				if err == nil {
					_, err = t.client.ListAt(context.Background(), resource.Path("", ""))
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Snapshot implements [cluster.Backend].
func (t *Tenancy) Snapshot() (all []*object) {
	t.mu.Lock()
	resources := slices.Clip(t.written)
	t.mu.Unlock()
	listed := map[types.UID]bool{}
	for _, resource := range resources {
		items, err := t.client.ListAt(context.Background(), kube.Resource{GroupVersionResource: resource}.Path("", ""))
		if err != nil && !apierrors.IsNotFound(err) {
			t.run.Fail(fmt.Errorf("listing %s: %w", resource.Resource, err))
		}
		for _, obj := range items {
			if _, ours := t.run.Ledger.Sighting(obj.GetUID()); ours && !listed[obj.GetUID()] {
				all, listed[obj.GetUID()] = append(all, obj), true
			}
		}
	}
	return all
}

// Close removes all that the run stored. No other row runs meanwhile, so nothing else can be in the way.
func (t *Tenancy) Close() {
	for _, f := range t.closers {
		f()
	}
	stored := slices.Concat(t.Snapshot(), t.made)
	var last []*object
	for _, obj := range stored {
		if kind := obj.GetKind(); kind == "Namespace" || kind == objects.CRDKind.Kind {
			last = append(last, obj)
		} else {
			t.plane.spoiled = errors.Join(t.plane.spoiled, t.remove(obj))
		}
	}
	for _, obj := range last {
		if obj.GetKind() == objects.CRDKind.Kind {
			delete(t.plane.crds, obj.GetName())
		}
		t.plane.spoiled = errors.Join(t.plane.spoiled, t.remove(obj))
	}
	t.admin.Close()
}

// remove deletes an object whatever holds it, and waits until it is gone.
func (t *Tenancy) remove(obj *object) error {
	isNamespace := obj.GetKind() == "Namespace"
	if isNamespace && (obj.GetName() == "default" || strings.HasPrefix(obj.GetName(), "kube-")) {
		_, err := t.send(http.MethodPatch, obj, "", mergePatch([]byte(`{"metadata":{"labels":null,"annotations":null}}`)))
		return err
	}
	if _, served := t.Mapping(obj.GroupVersionKind()); !served {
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
		case obj.GetKind() != objects.CRDKind.Kind:
			_, err = t.send(http.MethodPatch, obj, "", mergePatch([]byte(`{"metadata":{"finalizers":null}}`)))
		}
		return errors.Join(errors.New("it is still there"), err)
	})
	if err != nil {
		return fmt.Errorf("clearing away %s: %w", objects.Identify(t.admin.Name, obj), err)
	}
	return nil
}
