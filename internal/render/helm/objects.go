package helm

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// document is one object, with the file that made it.
type document struct {
	*unstructured.Unstructured
	file string
	// hook is nil for an object of the release.
	hook *release.Hook
}

// documents returns the objects and hooks of the rendered templates, by file name.
func (r *rendering) documents(files map[string]string) (found []document, err error) {
	var errs []error
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(file, "NOTES.txt") {
			continue
		}
		key := file + "\n" + files[file]
		if _, known := r.parsed[key]; !known {
			if r.parsed[key], err = readFile(file, files[file]); err != nil && len(errs) < maxFaults {
				errs = append(errs, render.Errorf(render.InvalidTemplate, "%s: %v", file, err))
			}
		}
		found = append(found, r.parsed[key]...)
	}
	return found, join(errs...)
}

func split(text string) (parts []string) {
	byKey := releaseutil.SplitManifests(text)
	keys := slices.Collect(maps.Keys(byKey))
	sort.Sort(releaseutil.BySplitManifestsOrder(keys))
	for _, key := range keys {
		parts = append(parts, byKey[key])
	}
	return parts
}

// Objects returns those of a release's manifest.
func Objects(manifest string) (objects []*unstructured.Unstructured, err error) {
	found, err := readFile("manifest", manifest)
	for _, d := range found {
		objects = append(objects, d.Unstructured)
	}
	return objects, err
}

func readFile(file, text string) (found []document, err error) {
	for i, part := range split(text) {
		var hook *release.Hook
		if strings.Contains(part, release.HookAnnotation) {
			// What is not YAML is reported below, in words that quote nothing.
			hooks, plain, err := releaseutil.SortManifests(map[string]string{file: part}, nil, nil)
			if len(hooks) > 0 {
				hook = hooks[0]
			}
			// Helm skips a hook that it does not know.
			if err == nil && len(plain) == 0 && (hook == nil || len(eventsOf(hook)) == 0) {
				continue
			}
		}
		// Helm ends each document with a newline, which a final block scalar keeps. A hook gets one only if it has none.
		if hook == nil || !strings.HasSuffix(part, "\n") {
			part += "\n"
		}
		objects, err := parse(part, i)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if hook != nil && object.GetName() == "" && object.GetGenerateName() != "" {
				object.SetName(fmt.Sprintf("%s%.3x", object.GetGenerateName(), sha256.Sum256(fmt.Append(nil, file, i))))
			}
			if object.GetName() == "" {
				return nil, fmt.Errorf("a %s has no metadata.name", object.GetKind())
			}
			keep(object)
			found = append(found, document{object, file, hook})
		}
	}
	return found, nil
}

// keep says in Trimtab's words that an object is not to be deleted.
func keep(object *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "annotations")
	annotations, _ := field.(map[string]any)
	if policy, _ := annotations["helm.sh/resource-policy"].(string); strings.EqualFold(strings.TrimSpace(policy), "keep") {
		annotations[children.PruneAnnotation] = "disabled"
	}
}

// readCRDs returns the objects in crds/. A subchart that is used under two aliases brings its own once.
func readCRDs(c *chart.Chart) (crds []*unstructured.Unstructured, err error) {
	var errs []error
	seen := map[render.Lookup]bool{}
	for _, file := range c.CRDObjects() {
		for i, part := range split(string(file.File.Data)) {
			objects, err := parse(strings.TrimSuffix(part, "\n")+"\n", i)
			if err != nil {
				errs = append(errs, render.Errorf(render.InvalidTemplate, "%s: %v", file.Filename, err))
			}
			for _, object := range objects {
				if id := render.LookupOf(object, ""); !seen[id] {
					seen[id], crds = true, append(crds, object)
				}
			}
		}
	}
	return crds, join(errs...)
}

// eventsOf leaves out the event test, which nothing here causes.
func eventsOf(hook *release.Hook) (events []string) {
	for _, event := range hook.Events {
		if event != release.HookTest {
			events = append(events, event.String())
		}
	}
	return events
}

// hooksOf orders the hooks as Helm does: by weight, then name, then kind.
func hooksOf(found []document) (hooks []render.Hook) {
	found = slices.DeleteFunc(slices.Clone(found), func(d document) bool { return d.hook == nil })
	slices.SortStableFunc(found, func(a, b document) int {
		return cmp.Or(cmp.Compare(a.hook.Weight, b.hook.Weight), strings.Compare(a.GetName(), b.GetName()), byKind(a, b))
	})
	for _, d := range found {
		hook := render.Hook{Events: eventsOf(d.hook), Manifest: d.Unstructured}
		for _, policy := range d.hook.DeletePolicies {
			hook.DeletePolicies = append(hook.DeletePolicies, policy.String())
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

func byKind(a, b document) int {
	rank := func(d document) int {
		if i := slices.Index(releaseutil.InstallOrder, d.GetKind()); i >= 0 {
			return i
		}
		return len(releaseutil.InstallOrder)
	}
	return cmp.Compare(rank(a), rank(b))
}

var yamlLine = regexp.MustCompile(`line \d+`)

// parse returns a document's object, or those of a List. No error quotes the document.
func parse(text string, index int) (objects []*unstructured.Unstructured, err error) {
	var add func(value any) error
	add = func(value any) error {
		fields, isMap := value.(map[string]any)
		if value == nil || isMap && len(fields) == 0 {
			return nil
		}
		object := &unstructured.Unstructured{Object: fields}
		if object.GetKind() == "" || object.GetAPIVersion() == "" {
			return errors.New("a document is not an object with an apiVersion and a kind")
		}
		items, hasItems := fields["items"].([]any)
		if !strings.HasSuffix(object.GetKind(), "List") || !hasItems && object.GetName() != "" {
			objects = append(objects, object)
			return nil
		}
		for _, item := range items {
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	}
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("rendered document %d is not valid YAML: %s", index+1, cmp.Or(yamlLine.FindString(err.Error()), "a key or a value"))
	}
	err = add(value)
	return objects, err
}

// arrange orders the objects as Helm installs them, and gives each its key.
func arrange(found []document) ([]render.Object, error) {
	found = slices.DeleteFunc(found, func(d document) bool { return d.hook != nil })
	main := mainWorkload(found)
	slices.SortStableFunc(found, byKind)
	type identity struct{ kind, namespace, name string }
	made, keys := map[identity]document{}, map[string]int{}
	var objects []render.Object
	for _, d := range found {
		id := identity{d.GroupVersionKind().GroupKind().String(), d.GetNamespace(), d.GetName()}
		if earlier, twice := made[id]; twice {
			if reflect.DeepEqual(earlier.Object, d.Object) {
				continue
			}
			return nil, render.Errorf(render.InvalidTemplate, "%s and %s both make the %s %s", earlier.file, d.file, d.GetKind(), d.GetName())
		}
		made[id] = d
		key := strings.ToLower(d.GetKind() + "-" + d.GetName())
		if d.Unstructured == main {
			key = ""
		} else if keys[key]++; keys[key] > 1 {
			key = fmt.Sprintf("%s_%d", key, keys[key])
		}
		objects = append(objects, render.Object{Key: key, Manifest: d.Unstructured})
	}
	return objects, nil
}

// mainWorkload prefers the chart's own to a subchart's, and one that keeps running to a job.
func mainWorkload(found []document) (main *unstructured.Unstructured) {
	ranks := map[string]int{"Deployment.apps": 1, "StatefulSet.apps": 1, "DaemonSet.apps": 1, "Job.batch": 2, "CronJob.batch": 2}
	best := 0
	for _, d := range found {
		if rank, ok := ranks[d.GroupVersionKind().GroupKind().String()]; ok {
			if rank += 2 * strings.Count(d.file, "/charts/"); main == nil || rank < best {
				main, best = d.Unstructured, rank
			}
		}
	}
	return main
}
