package convert

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// oamComponent makes a shared definition of a v1alpha2 Component, once. It returns nil if that is refused.
func (in *input) oamComponent(s *source) *workload {
	if w, done := in.workloads[s]; done {
		return w
	}
	in.workloads[s] = nil
	meta, object := metadata(s.root.get("metadata")), s.root.get("spec", "workload")
	if typ := object.get("type"); typ.present() && !object.get("kind").present() {
		apiVersion, kind := in.registeredKind("WorkloadDefinition", s.namespace, typ.text())
		if kind == "" {
			typ.refuse("unknown workload type %q: add its WorkloadDefinition and CRD with -f, or write apiVersion and kind", typ.text())
			return nil
		}
		resolved := merge(peek[map[string]any](object, "a map"), fields("apiVersion", apiVersion, "kind", kind))
		delete(resolved, "type")
		object.value = resolved
	}
	kind := schema.FromAPIVersionAndKind(object.get("apiVersion").required(), object.get("kind").required())
	containerized := kind.Group == oamGroup && kind.Kind == "ContainerizedWorkload"
	if !containerized && strings.HasSuffix(kind.Group, "oam.dev") {
		object.get("kind").report(Lost, "%s is made as it is, and does nothing without its OAM controller", kind.Kind)
	}
	if meta.Name = definitionName(s.name); meta.Name != s.name {
		s.root.get("metadata", "name").report(Note, "the definition is named %q, so that it does not hide the built-in %s", meta.Name, s.name)
	}
	w := newWorkload(object, s.root.get("spec", "parameters"), containerized)
	s.emit(&v1alpha1.ComponentDefinition{ObjectMeta: meta, Spec: v1alpha1.ComponentDefinitionSpec{
		Schematic: v1alpha1.ComponentSchematic{CUE: &v1alpha1.CUE{Template: w.template()}},
	}})
	in.workloads[s] = w
	return w
}

func definitionName(component string) string {
	if _, taken := builtin.Lookup(render.ComponentKind, component); taken {
		return component + "-oam"
	}
	return component
}

func (in *input) oamConfiguration(s *source) {
	app := &v1alpha1.Application{ObjectMeta: metadata(s.root.get("metadata"))}
	var components, objects []component
	taken, producers := names{}, map[string]string{}
	var workloads []*workload
	for _, item := range componentList(s.root.get("spec")) {
		c, w := in.oamInstance(item, taken)
		workloads = append(workloads, w)
		for _, output := range item.get("dataOutputs").items() {
			producers[output.get("name").text()] = c.name
		}
		components = append(components, c)
	}
	for i := range components {
		c := &components[i]
		for _, input := range c.at.get("dataInputs").items() {
			if name := input.get("valueFrom", "dataOutputName").text(); name != "" && producers[name] != "" && producers[name] != c.name {
				c.dependsOn = with(c.dependsOn, producers[name])
			}
		}
		c.at.get("dataOutputs").drop(Lost, "components cannot pass values to each other")
		c.at.get("dataInputs").drop(Lost, "components cannot pass values to each other: give the value as a parameter")
		for _, item := range c.at.get("traits").items() {
			objects = append(objects, in.oamTrait(item.get("trait"), c, workloads[i], taken)...)
		}
		for _, scope := range c.at.get("scopes").items() {
			if kind := scope.get("scopeRef", "kind").text(); kind == "HealthScope" {
				scope.drop(Note, healthScopeNote)
			} else {
				scope.drop(Lost, "Trimtab has no scopes, so the component is not put in this %s", kind)
			}
		}
	}
	s.emitApplication(app, append(components, objects...))
}

var revisionSuffix = regexp.MustCompile(`-v\d+$`)

func (in *input) oamInstance(n node, taken names) (component, *workload) {
	s, c := n.owner, component{typ: n.get("componentName").text(), properties: map[string]any{}, at: n}
	if revision := n.get("revisionName"); revision.text() != "" {
		c.typ = cmp.Or(c.typ, revisionSuffix.ReplaceAllString(revision.text(), ""))
		revision.report(Lost, "revision %q is not carried over, so the component follows the latest %q", revision.text(), c.typ)
	} else {
		n.get("componentName").required()
	}
	c.name = taken.claim(c.typ)
	w := &workload{}
	if definition := in.find(oamGroup, "Component", s.namespace, c.typ); definition != nil && definition.Version == "v1alpha2" {
		w = cmp.Or(in.oamComponent(definition), w)
	}
	if in.instances[identify(oamGroup, "Component", s.namespace, c.typ)] <= 1 {
		c.instanceName = w.fixedName
	}
	c.typ = definitionName(c.typ)
	for _, item := range n.get("parameterValues").items() {
		name, value := item.get("name").required(), item.get("value").take()
		if _, repeated := c.properties[name]; repeated {
			item.get("name").invalid("is a duplicate name: %q", name)
		}
		p := cmp.Or(w.parameter(name), &parameter{})
		if text, scalar := asText(value); scalar && p.cueType() == "string" {
			if value = text; p.names {
				c.instanceName = text
			}
		}
		if !p.names || len(p.sites) > 0 {
			c.properties[name] = value
		}
	}
	if c.instanceName == "" {
		n.report(Note, "the objects are named after %q, so that other Applications can use the Component too; instanceName changes that",
			compose.InstanceName(s.name, c.name))
	} else {
		n.report(Note, "instanceName keeps the workload's name, %q; another instance in this namespace needs another", c.instanceName)
	}
	return c, w
}

// oamTrait gives the component a trait, or returns a component for a trait that is a plain Kubernetes object.
func (in *input) oamTrait(n node, c *component, w *workload, taken names) []component {
	s := n.owner
	apiVersion, kindName, spec := n.get("apiVersion").text(), n.get("kind").text(), n.get("spec")
	if kindName == "" {
		typ := n.get("name").required()
		spec = n.get("properties")
		if apiVersion, kindName = in.registeredKind("TraitDefinition", s.namespace, typ); kindName != "ManualScalerTrait" {
			c.traits = append(c.traits, trait{typ: typ, properties: spec.object(), at: n})
			return nil
		}
	}
	kind := schema.FromAPIVersionAndKind(apiVersion, kindName)
	switch minor := removedIn(kind); {
	case kind.Group == oamGroup && kind.Kind == "ManualScalerTrait":
		n.get("metadata", "name").take()
		n.get("metadata", "namespace").take()
		spec.get("workloadRef").take()
		if !spec.get("replicaCount").present() {
			spec.get("replicaCount").invalid("is required")
		}
		c.traits = append(c.traits, trait{typ: "scaler", properties: fields("replicas", spec.get("replicaCount").number()), at: n})
	case minor > 0:
		n.drop(Lost, "Kubernetes 1.%d removed %s of %s: rewrite the trait in a current version, as a k8s-objects component", minor, kind.Kind, apiVersion)
	case !scheme.Scheme.Recognizes(kind):
		n.drop(Lost, "unknown trait %s of %s: it needs the OAM runtime to point it at the workload, so write a TraitDefinition for it", kind.Kind, apiVersion)
	default:
		object, name := embedded(n), taken.claim(c.name+"-"+kind.Kind)
		instance := cmp.Or(c.instanceName, compose.InstanceName(s.name, c.name))
		object.SetName(cmp.Or(object.GetName(), compose.InstanceName(s.name, name)))
		if target, _ := dig(object.Object, "spec", "scaleTargetRef", "name").(string); kind.Kind == "HorizontalPodAutoscaler" && (target == "" || target == c.name) {
			scaled := w.madeKind()
			reference := fields("apiVersion", scaled.GroupVersion().String(), "kind", scaled.Kind, "name", instance)
			object.Object = merge(object.Object, fields("spec", fields("scaleTargetRef", reference)))
			n.report(Note, "scales %s %q", scaled.Kind, instance)
		} else if c.instanceName == "" && mentions(object.Object["spec"], c.name) {
			n.report(Lost, "mentions %q, but the component's objects are now named %q", c.name, instance)
		}
		n.report(Note, "the %s becomes component %q", kind.Kind, name)
		return []component{objectComponent(name, object.Object, n)}
	}
	return nil
}

func mentions(value any, text string) bool {
	return strings.Contains(cueText(value, ""), quote(text))
}
