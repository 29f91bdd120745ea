package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// finish settles, names and labels the drafts. That comes last so that no patch conflicts with it.
func (r *rendering) finish() ([]render.Object, error) {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	seen := map[identity]int{}
	objects := make([]render.Object, 0, len(r.drafts))
	for _, d := range r.drafts {
		value, err := d.node.Data()
		if err != nil {
			return nil, fmt.Errorf("%s: %s", r.name(d), r.explain(err))
		}
		manifest, err := toManifest(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name(d), err)
		}
		if manifest.GetName() == "" {
			key, moved := r.request.NamedAfter[d.key]
			if !moved || d.source != 0 {
				key = d.key
			}
			manifest.SetName(defaultName(r.request.Context.Name, key))
		}
		// No CronJob can have had a longer name, so this renames nothing.
		if name := manifest.GetName(); manifest.GroupVersionKind().GroupKind() == cronJob && strings.HasPrefix(name, r.request.Context.Name) && len(name) > render.MaxCronJobName {
			manifest.SetName(hashed(name, name, render.MaxCronJobName))
		}
		id := identity{manifest.GroupVersionKind().GroupKind(), cmp.Or(manifest.GetNamespace(), r.request.Context.Namespace), manifest.GetName()}
		object := render.Object{Source: d.source, Key: d.key, Manifest: manifest}
		if i, twice := seen[id]; !twice {
			seen[id], objects = len(objects), append(objects, object)
		} else if first := &objects[i]; !r.joinServices(first, object) {
			return nil, fmt.Errorf("%s and %s are both %s %q", r.name(&draft{source: first.Source, key: first.Key}), r.name(d), id.kind.Kind, id.name)
		}
	}
	label(objects, r.request)
	return objects, nil
}

// toManifest checks the fields that unstructured's accessors would silently take for empty.
func toManifest(value any) (*unstructured.Unstructured, error) {
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("must be a Kubernetes object")
	}
	manifest := &unstructured.Unstructured{Object: object}
	if manifest.GetAPIVersion() == "" || manifest.GetKind() == "" {
		return nil, errors.New("needs an apiVersion and a kind")
	}
	if _, err := schema.ParseGroupVersion(manifest.GetAPIVersion()); err != nil {
		return nil, errors.New("apiVersion must be VERSION or GROUP/VERSION")
	}
	metadata, ok := child(object, "metadata")
	if !ok {
		return nil, errors.New("metadata must be an object")
	}
	for _, name := range []string{"name", "namespace"} {
		if _, ok := metadata[name].(string); !ok && metadata[name] != nil {
			return nil, fmt.Errorf("metadata.%s must be a string", name)
		}
	}
	for _, name := range []string{"labels", "annotations"} {
		if metadata[name] == nil {
			delete(metadata, name)
			continue
		}
		entries, ok := metadata[name].(map[string]any)
		if !ok {
			return nil, fmt.Errorf("metadata.%s must be an object", name)
		}
		var wrong []string
		for key, entry := range entries {
			if entry == nil {
				delete(entries, key)
			} else if _, ok := entry.(string); !ok {
				wrong = append(wrong, key)
			}
		}
		if len(wrong) > 0 {
			return nil, fmt.Errorf("metadata.%s[%q] must be a string", name, slices.Min(wrong))
		}
	}
	return manifest, nil
}

// child returns a field that is an object, which it adds if there is none.
func child(parent map[string]any, name string) (map[string]any, bool) {
	if parent[name] == nil {
		parent[name] = map[string]any{}
	}
	object, ok := parent[name].(map[string]any)
	return object, ok
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	cronJob   = schema.GroupKind{Group: "batch", Kind: "CronJob"}
)

// defaultName depends on nothing that an edit of properties or traits changes, so the object is updated, not replaced.
func defaultName(instance, key string) string {
	if key == "" {
		return instance
	}
	suffix := strings.Trim(notInName.ReplaceAllString(strings.ToLower(key), "-"), "-")
	name := instance + "-" + suffix
	if suffix != "" && len(name) <= validation.DNS1123LabelMaxLength {
		return name
	}
	return hashed(name, instance+"/"+key, validation.DNS1123LabelMaxLength)
}

// hashed returns as much of name as fits limit beside a hash of whole.
func hashed(name, whole string, limit int) string {
	sum := sha256.Sum256([]byte(whole))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), limit-9)], "-."), sum[:4])
}
