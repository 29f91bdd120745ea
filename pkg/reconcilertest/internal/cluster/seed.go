package cluster

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Seed stores all that exists before the controllers start. Owners go before their dependents.
func (e *Editor) Seed(fixtures, given []document) error {
	docs := slices.Concat(fixtures, given)
	done := make([]bool, len(docs))
	var plant func(i int) error
	plant = func(i int) error {
		if done[i] {
			return nil
		}
		done[i] = true
		d := e.Place(docs[i])
		for j, other := range docs {
			if !done[j] && needs(d, other) {
				if err := plant(j); err != nil {
					return err
				}
			}
		}
		return e.seedOne(e.Place(docs[i]), i < len(fixtures)) // Its CRD may only now be served.
	}
	for i := range docs {
		if err := plant(i); err != nil {
			return err
		}
	}
	for _, c := range e.clusters.All() {
		if c.Server != nil {
			c.Server.Settle()
		}
	}
	return nil
}

func (e *Editor) seedOne(d document, fixture bool) error {
	if err := e.ensureNamespace(d.Cluster, d.GetNamespace()); err != nil {
		return err
	}
	obj, c := e.Resolved(d), e.clusters.Get(d.Cluster)
	live, err := c.Seed(obj)
	if err != nil {
		return fmt.Errorf("the given %s: %w", d, err)
	}
	id := c.ID(live)
	e.clusters.Saw(id, live.GetUID(), live.GetGenerateName())
	e.remember(d, obj, live)
	delete(c.fixtures, id)
	if fixture {
		c.fixtures[id] = live.GetResourceVersion()
	}
	return nil
}

// needs reports whether other must be stored before d.
func needs(d, other document) bool {
	kind := other.GetKind()
	if d.Cluster != other.Cluster {
		return false
	}
	if kind == objects.CRDKind.Kind && d.GetKind() != kind || kind == "Namespace" && other.GetName() == d.GetNamespace() {
		return true
	}
	for _, owner := range d.GetOwnerReferences() {
		if owner.Kind == kind && owner.Name == other.GetName() {
			return true
		}
	}
	return false
}

func (e *Editor) ensureNamespace(cluster, name string) error {
	if name == "" || name == metav1.NamespaceDefault {
		return nil
	}
	c, namespace := e.clusters.Admin(cluster, ""), objects.Namespace(name)
	if live, err := c.Find(e.ctx, namespace); live != nil || err != nil {
		return err
	}
	return c.seedFixture(namespace)
}

// AsLeft returns an object with what the row's own writes put there, and nothing of the controllers'.
func (e *Editor) AsLeft(id objects.ID) objects.Document {
	c, obj := e.clusters.Get(id.Cluster), e.applied[id].DeepCopy()
	for _, change := range c.Server.Changes(0) {
		if change.Client == RowClient && change.Before != nil && change.After != nil && c.ID(change.After) == id {
			carry(change.Before.Object, change.After.Object, obj.Object)
		}
	}
	obj = &object{Object: objects.WithoutServerMetadata(obj)}
	obj.SetName(cmp.Or(obj.GetName(), id.Name))
	return document{Object: obj, Cluster: id.Cluster}
}

// carry repeats on into the difference between before and after.
func carry(before, after, into map[string]any) {
	for name := range before {
		if _, kept := after[name]; !kept {
			delete(into, name)
		}
	}
	for name, value := range after {
		if reflect.DeepEqual(before[name], value) {
			continue
		}
		fields, ok := value.(map[string]any)
		if !ok {
			into[name] = value
			continue
		}
		if _, ok := into[name].(map[string]any); !ok {
			into[name] = map[string]any{}
		}
		was, _ := before[name].(map[string]any)
		carry(was, fields, into[name].(map[string]any))
	}
}
