package convert

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// workload is an object whose fields parameters can set, on its way to a CUE template.
type workload struct {
	// node has sites in place of the fields that parameters set.
	node
	containerized bool
	parameters    []*parameter
	// fixedName is the name that the source gives the object, if any.
	fixedName string
}

func newWorkload(object, parameters node, containerized bool) *workload {
	w := &workload{node: object, containerized: containerized, fixedName: object.get("metadata", "name").text()}
	for _, item := range parameters.items() {
		p := &parameter{
			name: item.get("name").required(), description: item.get("description").text(), required: item.get("required").flag(),
			declared: declaredTypes[item.get("type").text()],
		}
		if w.parameter(p.name) != nil {
			item.get("name").invalid("is a duplicate name: %q", p.name)
		}
		for _, at := range item.get("fieldPaths").items() {
			w.addSite(p, at)
		}
		w.parameters = append(w.parameters, p)
	}
	return w
}

func (w *workload) addSite(p *parameter, at node) {
	path := splitPath(at.text())
	if slices.Equal(path, []string{"metadata", "name"}) {
		p.names = true
		return
	}
	// An empty probe or Secret reference would be invalid while the parameter is unset.
	create := !w.containerized || p.required || slices.Contains(path, "resources") || slices.Contains(path, "metadata")
	s := &site{parameter: p, at: at}
	if len(path) > 1 && len(path) < manifest.MaxDepth {
		if value, ok := s.plant(w.value, path, create); ok {
			if _, scalar := asText(s.fallback); scalar || s.fallback == nil || !w.containerized {
				w.value, p.sites = value, append(p.sites, s)
				return
			}
		}
	}
	at.report(Lost, "parameter %q cannot set %s: the workload has no such value, or another parameter sets it", p.name, at.text())
}

func (w *workload) parameter(name string) *parameter {
	if i := slices.IndexFunc(w.parameters, func(p *parameter) bool { return p.name == name }); i >= 0 {
		return w.parameters[i]
	}
	return nil
}

// objectName is what the objects are named after.
func (w *workload) objectName() expr {
	name := "context.name"
	for _, p := range w.parameters {
		if p.names {
			name = p.orElse(name)
		}
	}
	return expr(name)
}

// madeKind is that of the main object. It is a guess if the Component is not in the input.
func (w *workload) madeKind() schema.GroupVersionKind {
	apiVersion, _ := dig(w.value, "apiVersion").(string)
	kind, _ := dig(w.value, "kind").(string)
	if w.containerized || kind == "" {
		apiVersion, kind = "apps/v1", "Deployment"
	}
	return schema.FromAPIVersionAndKind(apiVersion, kind)
}

func (w *workload) template() string {
	var out strings.Builder
	w.get("metadata", "namespace").fixed().drop(Note, "the objects go to the namespace of each Application")
	w.get("status").drop(Lost, "a status is not applied")
	if w.containerized {
		out.WriteString(containerizedTemplate(w))
	} else {
		out.WriteString("output: " + cueText(w.plainObject(), "") + "\n")
	}
	var declarations []string
	for _, p := range w.parameters {
		declarations = append(declarations, p.declaration())
		for _, s := range p.sites {
			if !s.used {
				s.at.report(Lost, "parameter %q has no effect on %s", p.name, s.at.text())
			}
		}
	}
	return out.String() + "parameter: " + enclose("{", declarations, "", "}") + "\n"
}

// plainObject is a workload of any other kind, as it is.
func (w *workload) plainObject() map[string]any {
	kind := schema.FromAPIVersionAndKind(w.get("apiVersion").required(), w.get("kind").required())
	w.get("apiVersion").reportRemoved(Lost, kind)
	object := merge(w.object(), map[string]any{"metadata": map[string]any{"name": w.objectName()}})
	delete(object, "status")
	meta, _ := object["metadata"].(map[string]any)
	for _, field := range append([]string{"namespace"}, serverSetFields...) {
		delete(meta, field)
	}
	// With only the selector that they share, two instances would count each other's pods.
	if _, selects := dig(object, "spec", "selector").(map[string]any); selects && kind.Group == "apps" {
		object = merge(object, fields("spec", fields(
			"selector", fields("matchLabels", instanceLabels()), "template", fields("metadata", fields("labels", instanceLabels())),
		)))
	}
	return object
}

func instanceLabels() map[string]any { return fields(render.LabelComponent, expr("context.name")) }

// registeredKind returns the apiVersion and kind that a WorkloadDefinition or TraitDefinition of the input stands for.
func (in *input) registeredKind(definitionKind, namespace, name string) (apiVersion, kind string) {
	resource := name
	version := ""
	if definition := in.findDefinition(definitionKind, namespace, name); definition != nil {
		resource, _ = dig(definition.root.value, "spec", "definitionRef", "name").(string)
		version, _ = dig(definition.root.value, "spec", "definitionRef", "version").(string)
	}
	for _, own := range []string{"ContainerizedWorkload", "ManualScalerTrait"} {
		if resource == strings.ToLower(own)+"s."+oamGroup {
			return oamGroup + "/v1alpha2", own
		}
	}
	plural, group, _ := strings.Cut(resource, ".")
	if crd := in.find("apiextensions.k8s.io", "CustomResourceDefinition", "", resource); crd != nil {
		kind, _ = dig(crd.root.value, "spec", "names", "kind").(string)
		first := dig(crd.root.value, "spec", "version")
		if versions, _ := dig(crd.root.value, "spec", "versions").([]any); len(versions) > 0 {
			first = dig(versions[0], "name")
		}
		served, _ := first.(string)
		return group + "/" + cmp.Or(version, served), kind
	}
	for _, own := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		if group == "apps" && plural == strings.ToLower(own)+"s" {
			return "apps/v1", own
		}
	}
	return "", ""
}
