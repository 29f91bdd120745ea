package builtin

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
)

type properties = map[string]any

// uses returns sets of properties that, between them, give every parameter of d.
func uses(t *testing.T, d render.Definition) []properties {
	t.Helper()
	var file struct {
		Pod             properties
		Probes, Volumes []any
		Own             map[string][]properties
	}
	data, err := os.ReadFile("testdata/uses.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &file)
	}
	if err != nil {
		t.Fatal(err)
	}
	all := file.Own[d.Name]
	add := func(more properties) {
		merged := maps.Clone(all[0])
		maps.Copy(merged, more)
		all = append(all, merged)
	}
	if _, runs := all[0]["image"]; runs {
		for _, probe := range file.Probes {
			add(properties{"livenessProbe": probe, "readinessProbe": probe, "startupProbe": probe})
		}
		if d.Kind == render.ComponentKind {
			add(file.Pod)
			add(properties{"volumes": file.Volumes})
		}
	}
	return all
}

// requestFor uses a component by itself, and a trait on a worker.
func requestFor(t *testing.T, d render.Definition, p properties) render.Request {
	t.Helper()
	raw, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	if d.Kind == render.ComponentKind {
		return request(t, d.Name+" "+string(raw))
	}
	return request(t, "worker {image: i, env: [{name: OLD, value: a}], volumes: [{name: logs, mountPath: /l}]}", d.Name+" "+string(raw))
}

// declared returns the path of each parameter of d, at any depth. Lists add no step.
func declared(t *testing.T, d render.Definition) []string {
	t.Helper()
	var paths []string
	var walk func(prefix string, v cue.Value)
	walk = func(prefix string, v cue.Value) {
		if v.IncompleteKind() == cue.ListKind {
			v = v.LookupPath(cue.MakePath(cue.AnyIndex))
		}
		for fields, err := v.Fields(cue.Optional(true)); err == nil && fields.Next(); {
			path := prefix + fields.Selector().Unquoted()
			paths = append(paths, path)
			walk(path+".", fields.Value())
		}
	}
	walk("", cuecontext.New().CompileString(d.Template+"\ncontext: _").LookupPath(cue.ParsePath("parameter")))
	if len(paths) == 0 && d.Name != "labels" && d.Name != "annotations" {
		t.Fatalf("found no parameter of %s", d.Name)
	}
	return paths
}

// eachChange calls try once for each scalar in v, with that scalar changed and then put back.
func eachChange(path string, v any, set func(any), try func(path string)) {
	others := map[any]any{
		"Always": "Never", "HTTPS": "HTTP", "Memory": "", "UDP": "SCTP", "NodePort": "LoadBalancer", "OnFailure": "Never",
		"Forbid": "Replace", "Prefix": "Exact", "HostToContainer": "None", "AverageValue": "Utilization", "cluster": "namespace",
		"Block": "Filesystem", "File": "Socket",
	}
	defer set(v)
	switch v := v.(type) {
	case properties:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			eachChange(strings.TrimPrefix(path+"."+key, "."), v[key], func(to any) { v[key] = to }, try)
		}
		return
	case []any:
		for i := range v {
			eachChange(path, v[i], func(to any) { v[i] = to }, try)
		}
		return
	case bool:
		set(!v)
	case float64:
		set(v + 1)
	case string:
		if other, ok := others[v]; ok {
			set(other)
		} else {
			set(v + "x")
		}
	}
	try(path)
}

func TestEveryParameterHasAnEffect(t *testing.T) {
	t.Parallel()
	// These choose among things that the rest of the use names, so another value is refused.
	choosers := []string{"volumes.type", "containerName", "containers.containerName"}
	// The workloads share their code, so a parameter's insides are tried in the first that has it.
	inWorkload := map[string]bool{}
	for _, d := range All() {
		t.Run(d.Name, func(t *testing.T) {
			tried := map[string]bool{}
			for _, p := range uses(t, d) {
				before := mustRender(t, requestFor(t, d, p))
				eachChange("", p, func(any) {}, func(path string) {
					top, _, _ := strings.Cut(path, ".")
					skip := tried[path] || d.Kind == render.ComponentKind && tried[top] && inWorkload[path]
					inWorkload[path] = true
					for prefix := path; prefix != ""; prefix = prefix[:max(strings.LastIndex(prefix, "."), 0)] {
						tried[prefix] = true
					}
					if skip {
						return
					}
					switch after, err := renderer.Render(t.Context(), requestFor(t, d, p)); {
					case (err != nil) != slices.Contains(choosers, path):
						t.Errorf("changing %s: error is %v", path, err)
					case reflect.DeepEqual(before, after):
						t.Errorf("changing %s changes nothing", path)
					}
				})
			}
			for _, path := range declared(t, d) {
				if !tried[path] {
					t.Errorf("no use in testdata gives %s", path)
				}
			}
		})
	}
}
