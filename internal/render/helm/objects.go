package helm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// document is one object, with the file that made it and that file's text.
type document struct {
	*unstructured.Unstructured
	file, source string
}

// documents returns the objects in crds/ and in the rendered templates, by file name.
func documents(c *chart.Chart, files map[string]string, skipHooks bool) (found []document, err error) {
	crds := map[string]bool{}
	for _, crd := range c.CRDObjects() {
		files[crd.Filename], crds[crd.Filename] = string(crd.File.Data), true
	}
	sources := map[string]string{}
	collectSources(c, sources)
	var hooks []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(file, "NOTES.txt") {
			continue
		}
		objects, err := parse(files[file])
		if err != nil {
			return nil, render.Errorf(render.InvalidTemplate, "%s: %v", file, err)
		}
		for _, object := range objects {
			metadata, _ := object.Object["metadata"].(map[string]any)
			annotations, _ := metadata["annotations"].(map[string]any)
			if hook, isHook := annotations["helm.sh/hook"].(string); isHook && !crds[file] {
				if !testHook.MatchString(hook) {
					hooks = append(hooks, file)
				}
				continue
			}
			if object.GetName() == "" {
				return nil, render.Errorf(render.InvalidTemplate, "%s: a %s has no metadata.name", file, object.GetKind())
			}
			// Helm never deletes what is in crds/, since the users' objects would go with it.
			if policy, _ := annotations["helm.sh/resource-policy"].(string); crds[file] || strings.EqualFold(strings.TrimSpace(policy), "keep") {
				if annotations == nil {
					annotations = map[string]any{}
					metadata["annotations"] = annotations
				}
				annotations[children.PruneAnnotation] = "disabled"
			}
			found = append(found, document{object, file, sources[file]})
		}
	}
	if len(hooks) > 0 && !skipHooks {
		return nil, fmt.Errorf("hooks are not supported, and the chart has some in %s: turn them off with its properties, "+
			"or set skipHooks: true in the definition's spec.schematic.helm", strings.Join(slices.Compact(hooks), ", "))
	}
	return found, nil
}

func collectSources(c *chart.Chart, into map[string]string) {
	for _, t := range c.Templates {
		into[path.Join(c.ChartFullPath(), t.Name)] = string(t.Data)
	}
	for _, sub := range c.Dependencies() {
		collectSources(sub, into)
	}
}

var (
	testHook = regexp.MustCompile(`(?i)^(\s*test(-success|-failure)?\s*(,|$))+$`)
	// separator is as lenient as Helm's: a template that trims whitespace leaves the next key on the line of dashes.
	separator = regexp.MustCompile(`(?m)^---[ \t]*`)
	yamlLine  = regexp.MustCompile(`line \d+`)
)

// parse returns a stream's objects, with those of a List in its place. No error quotes the stream.
func parse(text string) (objects []*unstructured.Unstructured, err error) {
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
	for i, part := range separator.Split(text, -1) {
		var value any
		if strings.TrimSpace(part) == "" {
			continue
		}
		if err := yaml.Unmarshal([]byte(part), &value); err != nil {
			return nil, fmt.Errorf("rendered document %d is not valid YAML: %s", i+1, cmp.Or(yamlLine.FindString(err.Error()), "a key or a value"))
		}
		if err := add(value); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// arrange orders the objects as Helm installs them, and gives each its key.
func arrange(found []document) ([]render.Object, error) {
	main := mainWorkload(found)
	rank := func(d document) int {
		if i := slices.Index(releaseutil.InstallOrder, d.GetKind()); i >= 0 {
			return i
		}
		return len(releaseutil.InstallOrder)
	}
	slices.SortStableFunc(found, func(a, b document) int { return cmp.Compare(rank(a), rank(b)) })
	type identity struct{ kind, namespace, name string }
	made, keys := map[identity]document{}, map[string]int{}
	var objects []render.Object
	for _, d := range found {
		id := identity{d.GroupVersionKind().GroupKind().String(), d.GetNamespace(), d.GetName()}
		if earlier, twice := made[id]; twice {
			// A subchart that is used under two aliases brings its CRDs twice.
			if _, differs := difference(earlier.Object, d.Object); !differs {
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
