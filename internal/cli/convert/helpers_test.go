package convert

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

var renderer = engine.New()

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func parse(t *testing.T, documents ...string) []manifest.Document {
	t.Helper()
	return must(manifest.Parse("in.yaml", []byte(strings.Join(documents, "\n---\n"))))(t)
}

func convertLossy(t *testing.T, documents ...string) Result {
	t.Helper()
	return must(Convert(t.Context(), parse(t, documents...), Options{Renderer: renderer, AllowLossy: true}))(t)
}

func convertClean(t *testing.T, documents ...string) Result {
	t.Helper()
	result := convertLossy(t, documents...)
	if worst(result) != Clean {
		t.Fatalf("not clean: %v", result.Findings)
	}
	return result
}

func worst(result Result) Outcome {
	for _, outcome := range []Outcome{LeftOut, Lossy} {
		if result.Outcomes[outcome] > 0 {
			return outcome
		}
	}
	return Clean
}

// losses returns "SEVERITY PATH" for each finding but notes.
func losses(result Result) []string {
	var out []string
	for _, f := range result.Findings {
		if f.Severity != Note {
			out = append(out, strings.TrimSpace(string(f.Severity)+" "+f.Path))
		}
	}
	return out
}

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// checkYAML compares a part of an object with what the YAML says.
func checkYAML(t *testing.T, want string, object *unstructured.Unstructured, path ...string) {
	t.Helper()
	if object == nil {
		t.Fatalf("no object, want %s", want)
	}
	check(t, fmt.Sprint(object.GetKind(), " ", object.GetName(), path),
		string(must(yaml.Marshal(must(manifest.ParsePlain("want", []byte("value: "+want)))(t)[0].Object["value"]))(t)),
		string(must(yaml.Marshal(dig(object.Object, path...)))(t)))
}

func byName(result Result) map[string]*unstructured.Unstructured {
	out := map[string]*unstructured.Unstructured{}
	for _, object := range result.Objects {
		out[object.GetKind()+" "+object.GetName()] = object
	}
	return out
}

func ofKind[T any](t *testing.T, result Result, kind string) []*T {
	t.Helper()
	var out []*T
	for _, object := range result.Objects {
		if object.GetKind() == kind {
			typed := new(T)
			out = append(out, must(typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))(t))
		}
	}
	return out
}

// renderAll renders a result from its objects alone, by "OWNER: KIND NAME".
func renderAll(t *testing.T, result Result) map[string]*unstructured.Unstructured {
	t.Helper()
	definitions := map[string]render.Definition{}
	for _, d := range builtin.All() {
		definitions[string(d.Kind)+d.Name] = d
	}
	for _, d := range ofKind[v1alpha1.ComponentDefinition](t, result, "ComponentDefinition") {
		definitions["ComponentDefinition"+d.Name] = render.OfComponent(d)
	}
	for _, d := range ofKind[v1alpha1.TraitDefinition](t, result, "TraitDefinition") {
		definitions["TraitDefinition"+d.Name] = render.OfTrait(d)
	}
	lookup := func(kind render.Kind, typ string) (render.Definition, error) {
		return definitions[string(kind)+typ], nil
	}
	out := map[string]*unstructured.Unstructured{}
	add := func(owner, namespace string, content revision.Content) {
		for _, c := range must(compose.Requests(content, compose.Where{Namespace: cmp.Or(namespace, "default"), ClusterVersion: trialVersion}))(t) {
			// A test cannot fetch another project's chart, so one of its own stands in.
			if definition := &c.Request.Component.Definition; definition.Helm != nil && definition.Helm.Repository != "" {
				chart := charttest.Web()
				chart.Version = definition.Helm.Version
				delete(chart.Files, "values.schema.json")
				c.Request.Chart = chart.Archive()
			}
			for _, object := range must(renderer.Render(t.Context(), c.Request))(t) {
				out[owner+": "+object.Manifest.GetKind()+" "+object.Manifest.GetName()] = object.Manifest
			}
		}
	}
	for _, app := range ofKind[v1alpha1.Application](t, result, "Application") {
		content := must(revision.Freeze(app, lookup))(t)
		if !app.Spec.BindingsOnly {
			add(app.Name, app.Namespace, content)
		}
		for _, binding := range ofKind[v1alpha1.ApplicationBinding](t, result, "ApplicationBinding") {
			if binding.Spec.Application == app.Name {
				components := must(compose.Override(app.Spec.Components, binding))(t)
				add(binding.Name, app.Namespace, must(revision.Bind(content, app, binding, components, lookup))(t))
			}
		}
	}
	return out
}
