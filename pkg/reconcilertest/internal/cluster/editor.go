package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Editor makes the writes of a row's own steps, and remembers what they gave. It belongs to one goroutine.
type Editor struct {
	ctx      context.Context
	clusters *Set
	// applied is what the row last gave for each object, and aliases the real UIDs of those that it made up.
	applied    map[objects.ID]*object
	aliases    map[types.UID]types.UID
	finalizers map[string]bool
}

// NewEditor returns an editor whose requests end with ctx.
func NewEditor(ctx context.Context, clusters *Set) *Editor {
	return &Editor{ctx, clusters, map[objects.ID]*object{}, map[types.UID]types.UID{}, map[string]bool{}}
}

// Gave reports whether the row gave or applied an object.
func (e *Editor) Gave(id objects.ID) bool { return e.applied[id] != nil }

// GaveFinalizer reports whether the row put a finalizer on any object.
func (e *Editor) GaveFinalizer(name string) bool { return e.finalizers[name] }

// Place returns a document whose namespace is the one that it has on the server.
func (e *Editor) Place(d objects.Document) objects.Document {
	namespace := d.GetNamespace()
	if resource, ok := e.clusters.Get(d.Cluster).Mapping(d.GroupVersionKind()); ok && !resource.Namespaced {
		namespace = ""
	} else if namespace == "" {
		namespace = "default"
	}
	if namespace != d.GetNamespace() {
		d.Object = d.DeepCopy()
		d.SetNamespace(namespace)
	}
	return d
}

// Translated returns a copy of fields with the UIDs that the row made up replaced by those that the server chose.
func (e *Editor) Translated(fields map[string]any) map[string]any {
	if len(e.aliases) == 0 {
		return runtime.DeepCopyJSON(fields)
	}
	data, _ := json.Marshal(fields) // Decoded JSON always encodes.
	for given, actual := range e.aliases {
		data = bytes.ReplaceAll(data, []byte(`"`+given+`"`), []byte(`"`+actual+`"`))
	}
	var out map[string]any
	_ = kjson.Unmarshal(data, &out)
	return out
}

// Resolved returns a copy of a placed document's object, whose ownerReferences have the UIDs of the objects they name.
func (e *Editor) Resolved(d document) *object {
	obj := &object{Object: e.Translated(d.Object.Object)}
	owners := obj.GetOwnerReferences()
	for i, owner := range owners {
		if owner.UID != "" {
			continue
		}
		id := d.ID()
		id.Kind, id.Name = schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), owner.Name
		if owners[i].UID = e.clusters.UIDOf(id); owners[i].UID == "" {
			id.Namespace = ""
			owners[i].UID = e.clusters.UIDOf(id)
		}
		obj.SetOwnerReferences(owners)
	}
	return obj
}

// Apply creates an object, or changes it as kubectl apply does, status included.
func (e *Editor) Apply(c *Client, d document) error {
	d = e.Place(d)
	obj := e.Resolved(d)
	obj.SetUID("")
	obj.SetResourceVersion("")
	var live *object
	var err error
	if obj.GetName() != "" {
		live, err = c.Find(e.ctx, obj)
	}
	switch {
	case err != nil:
	case live == nil:
		if err = e.ensureNamespace(d.Cluster, obj.GetNamespace()); err == nil {
			live, err = c.Send(e.ctx, http.MethodPost, obj, "", nil)
		}
	default:
		var p *Patch
		if p, err = threeWay(e.applied[d.ID()], obj, live); err == nil {
			live, err = c.Send(e.ctx, http.MethodPatch, obj, "", p)
		}
	}
	if err != nil {
		return err
	}
	e.remember(d, obj, live)
	if obj.GroupVersionKind() == objects.CRDKind {
		return c.AwaitServed(live)
	}
	if resource, _ := c.Mapping(obj.GroupVersionKind()); resource.Status && obj.Object["status"] != nil {
		obj.SetName(live.GetName())
		return e.SetStatus(c, document{Object: obj, Cluster: d.Cluster})
	}
	return nil
}

// remember notes what the row gave for an object, for the next Apply.
func (e *Editor) remember(d document, given, live *object) {
	e.applied[objects.Identify(d.Cluster, live)] = given
	e.noteFinalizers(given.GetFinalizers())
	if uid := d.GetUID(); uid != "" && uid != live.GetUID() {
		e.aliases[uid] = live.GetUID()
	}
}

func (e *Editor) noteFinalizers(names []string) {
	for _, name := range names {
		e.finalizers[name] = true
	}
}

// SetStatus replaces the status of an object.
func (e *Editor) SetStatus(c *Client, d document) error {
	return e.Change(c, d, func(live *object) (before, after map[string]any, _ error) {
		after = maps.Clone(live.Object)
		after["status"] = e.Translated(d.Object.Object)["status"]
		return live.Object, after, nil
	})
}

// Change stores the difference that edit makes, so that fields unknown to a Go type stay.
func (e *Editor) Change(c *Client, d document, edit func(live *object) (before, after map[string]any, err error)) error {
	live, err := c.Send(e.ctx, http.MethodGet, d.Object, "", nil)
	if err != nil {
		return err
	}
	before, after, err := edit(live)
	if err != nil {
		return err
	}
	resource, _ := c.Mapping(live.GroupVersionKind())
	if resource.Status {
		// The status goes first, since removing a finalizer can remove the object.
		err = e.mergeInto(c, live, "status", map[string]any{"status": before["status"]}, map[string]any{"status": after["status"]})
		after = maps.Clone(after)
		if after["status"] = before["status"]; after["status"] == nil {
			delete(after, "status")
		}
	}
	had := (&object{Object: before}).GetFinalizers()
	if has := (&object{Object: after}).GetFinalizers(); len(has) > len(had) {
		e.noteFinalizers(has[len(had):])
	}
	return errors.Join(err, e.mergeInto(c, live, "", before, after))
}

func (e *Editor) mergeInto(c *Client, obj *object, subresource string, before, after map[string]any) error {
	was, _ := json.Marshal(before) // Decoded JSON always encodes.
	is, _ := json.Marshal(after)
	if bytes.Equal(was, is) {
		return nil
	}
	data, err := jsonpatch.CreateMergePatch(was, is)
	if err != nil {
		return fmt.Errorf("working out the change: %w", err)
	}
	_, err = c.Send(e.ctx, http.MethodPatch, obj, subresource, &Patch{types.MergePatchType, data})
	return err
}

func threeWay(last, next, live *object) (*Patch, error) {
	var sides [3][]byte
	for i, obj := range []*object{last, next, live} {
		fields := map[string]any{}
		if obj != nil {
			fields = objects.WithoutServerMetadata(obj)
		}
		if next.Object["status"] == nil {
			delete(fields, "status")
		}
		sides[i], _ = json.Marshal(fields) // Decoded JSON always encodes.
	}
	typed, err := scheme.Scheme.New(next.GroupVersionKind())
	if err != nil || !kube.BuiltIn(typed) {
		data, err := jsonmergepatch.CreateThreeWayJSONMergePatch(sides[0], sides[1], sides[2])
		return &Patch{types.MergePatchType, data}, err
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	data, err := strategicpatch.CreateThreeWayMergePatch(sides[0], sides[1], sides[2], meta, true)
	return &Patch{types.StrategicMergePatchType, data}, err
}

// Delete deletes an object at once, and its dependents in the background.
func (e *Editor) Delete(c *Client, d document) error {
	_, err := c.Send(e.ctx, http.MethodDelete, d.Object, "", nil)
	return err
}
