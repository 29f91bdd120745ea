package reconcilertest

import (
	"bytes"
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
)

// place returns a document whose namespace is the one that it has on the server.
func (r *run) place(d document) document {
	namespace := d.GetNamespace()
	if resource, ok := r.cluster(d.cluster).mapping(d.GroupVersionKind()); ok && !resource.Namespaced {
		namespace = ""
	} else if namespace == "" {
		namespace = "default"
	}
	if namespace != d.GetNamespace() {
		d.object = d.DeepCopy()
		d.SetNamespace(namespace)
	}
	return d
}

// translated returns a copy of fields with the UIDs that the row made up replaced by those that the server chose.
func (r *run) translated(fields map[string]any) map[string]any {
	if len(r.aliases) == 0 {
		return runtime.DeepCopyJSON(fields)
	}
	data, _ := json.Marshal(fields) // Decoded JSON always encodes.
	for given, actual := range r.aliases {
		data = bytes.ReplaceAll(data, []byte(`"`+given+`"`), []byte(`"`+actual+`"`))
	}
	var out map[string]any
	_ = kjson.Unmarshal(data, &out)
	return out
}

// resolved returns a copy of a placed document's object, whose ownerReferences have the UIDs of the objects they name.
func (r *run) resolved(d document) *object {
	obj := &object{Object: r.translated(d.Object)}
	owners := obj.GetOwnerReferences()
	for i, owner := range owners {
		if owner.UID != "" {
			continue
		}
		id := identity{d.cluster, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), d.GetNamespace(), owner.Name}
		if owners[i].UID = r.journal.uidOf(id); owners[i].UID == "" {
			id.namespace = ""
			owners[i].UID = r.journal.uidOf(id)
		}
		obj.SetOwnerReferences(owners)
	}
	return obj
}

func (r *run) apply(c *Cluster, d document) error {
	d = r.place(d)
	obj := r.resolved(d)
	obj.SetUID("")
	obj.SetResourceVersion("")
	var live *object
	var err error
	if obj.GetName() != "" {
		live, err = c.find(r.ctx, obj)
	}
	switch {
	case err != nil:
	case live == nil:
		if err = r.ensureNamespace(d.cluster, obj.GetNamespace()); err == nil {
			live, err = c.send(r.ctx, http.MethodPost, obj, "", nil)
		}
	default:
		var p *patch
		if p, err = threeWay(r.applied[d.identity()], obj, live); err == nil {
			live, err = c.send(r.ctx, http.MethodPatch, obj, "", p)
		}
	}
	if err != nil {
		return err
	}
	r.remember(d, obj, live)
	if t, ok := r.cluster(d.cluster).backend.(*tenancy); ok && obj.GroupVersionKind() == crdKind {
		return t.awaitServed(live)
	}
	if resource, _ := c.resource(obj.GroupVersionKind()); resource.Status && obj.Object["status"] != nil && obj.GroupVersionKind() != crdKind {
		obj.SetName(live.GetName())
		return r.setStatus(c, document{object: obj, cluster: d.cluster})
	}
	return nil
}

// remember notes what the row gave for an object, for the next Apply.
func (r *run) remember(d document, given, live *object) {
	r.applied[identify(d.cluster, live)] = given
	r.noteFinalizers(given.GetFinalizers())
	if uid := d.GetUID(); uid != "" && uid != live.GetUID() {
		r.aliases[uid] = live.GetUID()
	}
}

func (r *run) noteFinalizers(names []string) {
	for _, name := range names {
		r.rowFinalizers[name] = true
	}
}

// withoutServerMetadata returns a copy of an object's fields without those that only a server sets.
func withoutServerMetadata(obj *object) map[string]any {
	fields := runtime.DeepCopyJSON(obj.Object)
	metadata, _ := fields["metadata"].(map[string]any)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
		delete(metadata, name)
	}
	return fields
}

func threeWay(last, next, live *object) (*patch, error) {
	var sides [3][]byte
	for i, obj := range []*object{last, next, live} {
		fields := map[string]any{}
		if obj != nil {
			fields = withoutServerMetadata(obj)
		}
		if next.Object["status"] == nil {
			delete(fields, "status")
		}
		sides[i], _ = json.Marshal(fields) // Decoded JSON always encodes.
	}
	typed, err := scheme.Scheme.New(next.GroupVersionKind())
	if err != nil || !kube.BuiltIn(typed) {
		data, err := jsonmergepatch.CreateThreeWayJSONMergePatch(sides[0], sides[1], sides[2])
		return &patch{types.MergePatchType, data}, err
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	data, err := strategicpatch.CreateThreeWayMergePatch(sides[0], sides[1], sides[2], meta, true)
	return &patch{types.StrategicMergePatchType, data}, err
}

func (r *run) ensureNamespace(cluster, name string) error {
	if name == "" || name == "default" {
		return nil
	}
	namespace := namespaceNamed(name)
	live, err := (&Cluster{run: r, name: cluster}).find(r.ctx, namespace)
	if live != nil || err != nil {
		return err
	}
	return r.cluster(cluster).furnish(namespace)
}

func namespaceNamed(name string) *object {
	return &object{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

func (r *run) setStatus(c *Cluster, d document) error {
	return r.change(c, d, func(live *object) (before, after map[string]any, _ error) {
		after = maps.Clone(live.Object)
		after["status"] = r.translated(d.Object)["status"]
		return live.Object, after, nil
	})
}

// change stores the difference that edit makes, so that fields unknown to a Go type stay.
func (r *run) change(c *Cluster, d document, edit func(live *object) (before, after map[string]any, err error)) error {
	live, err := c.send(r.ctx, http.MethodGet, d.object, "", nil)
	if err != nil {
		return err
	}
	before, after, err := edit(live)
	if err != nil {
		return err
	}
	resource, _ := c.resource(live.GroupVersionKind())
	if resource.Status {
		// The status goes first, since removing a finalizer can remove the object.
		err = r.mergeInto(c, live, "status", map[string]any{"status": before["status"]}, map[string]any{"status": after["status"]})
		after = maps.Clone(after)
		if after["status"] = before["status"]; after["status"] == nil {
			delete(after, "status")
		}
	}
	had := (&object{Object: before}).GetFinalizers()
	if has := (&object{Object: after}).GetFinalizers(); len(has) > len(had) {
		r.noteFinalizers(has[len(had):])
	}
	return errors.Join(err, r.mergeInto(c, live, "", before, after))
}

func (r *run) mergeInto(c *Cluster, obj *object, subresource string, before, after map[string]any) error {
	was, _ := json.Marshal(before) // Decoded JSON always encodes.
	is, _ := json.Marshal(after)
	if bytes.Equal(was, is) {
		return nil
	}
	data, err := jsonpatch.CreateMergePatch(was, is)
	if err != nil {
		return fmt.Errorf("working out the change: %w", err)
	}
	_, err = c.send(r.ctx, http.MethodPatch, obj, subresource, &patch{types.MergePatchType, data})
	return err
}

func (r *run) delete(c *Cluster, d document) error {
	_, err := c.send(r.ctx, http.MethodDelete, d.object, "", nil)
	return err
}
