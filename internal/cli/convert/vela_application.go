package convert

import (
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// velaPause is the label that stops KubeVela from reconciling an Application.
const velaPause = "controller.core.oam.dev/pause"

const healthScopeNote = "a HealthScope is not needed: every Application reports the health of its components"

// velaApp is the conversion of one KubeVela Application. It runs the workflow on paper, to learn which components
// end up where, and then says the same with bindings.
type velaApp struct {
	*source
	in       *input
	app      *v1alpha1.Application
	base     []component
	policies []*policy
	// applyOnce are the rules of the apply-once policies.
	applyOnce []applyOnceRule

	// deliveries are what the steps have done so far, one for each destination.
	deliveries []*delivery
	waits      []wait
	stepResult map[string][]delivery
	// unknownSteps is set if a step may have deployed something.
	unknownSteps bool
}

func (in *input) velaApplication(s *source) {
	v := &velaApp{source: s, in: in, app: &v1alpha1.Application{}, stepResult: map[string][]delivery{}}
	v.readAnnotations(s.root.get("metadata", "annotations"))
	if paused := s.root.get("metadata", "labels", velaPause); paused.text() == "true" {
		v.app.Spec.Suspend = true
		paused.report(Note, "the Application and its bindings are suspended: `trimtab resume` lets them write")
	}
	v.app.ObjectMeta = metadata(s.root.get("metadata"))
	spec := s.root.get("spec")
	for _, item := range componentList(spec) {
		c := velaComponent(item)
		if indexOf(v.base, c.name) >= 0 {
			item.get("name").invalid("is a duplicate name: %q", c.name)
		}
		v.base = append(v.base, c)
	}
	v.orderByInputs()
	for _, item := range spec.get("policies").items() {
		p := v.readPolicy(item, item.get("name").text())
		if p.name != "" && v.policyNamed(p.name) != nil {
			item.get("name").invalid("is a duplicate name: %q", p.name)
		}
		v.policies = append(v.policies, p)
	}
	spec.get("rolloutPlan").drop(Safeguard, "every replica would be updated at once: write an ApplicationDeployment")
	v.runWorkflow(spec.get("workflow"))
	for _, p := range v.policies {
		p.reportUnused()
	}
	v.replaceRaw()
	v.replaceCharts()
	for _, d := range v.deliveries {
		d.placeObjects()
		d.components = v.ignoreFields(d.components)
	}
	v.base = v.ignoreFields(v.base)
	v.emitInstances()
	v.noteDifferences()
}

func (v *velaApp) readAnnotations(annotations node) {
	v.app.Spec.ServiceAccountName = annotations.get("app.oam.dev/service-account-name").text()
	for _, entry := range annotations.fields() {
		switch name, ours := strings.CutPrefix(entry.key, "app.oam.dev/"); {
		case !ours || entry.mark.taken || isBookkeeping(entry.key):
		case name == "publishVersion":
			entry.drop(Lost, "every edit takes effect at once: to hold edits back, pin a binding to a revision")
		case name == "username" || name == "group":
			entry.drop(Lost, "the Application acts as its serviceAccountName, not as this user")
		default:
			entry.drop(Lost, "this annotation is for KubeVela's controller, and Trimtab has nothing like it")
		}
	}
}

// velaComponent also reads v1alpha2's spelling: settings, and traits by name.
func velaComponent(n node) component {
	c := component{
		name: n.get("name").required(), typ: n.get("type").required(),
		properties: n.get("properties").or(n.get("settings")).object(), at: n,
	}
	c.instanceName = c.name
	for _, name := range n.get("dependsOn").texts() {
		c.dependsOn = with(c.dependsOn, name)
	}
	for _, item := range n.get("traits").items() {
		c.traits = append(c.traits, velaTrait(item))
	}
	for _, scope := range n.get("scopes").fields() {
		if strings.HasPrefix(strings.ToLower(scope.key), "healthscope") {
			scope.drop(Note, healthScopeNote)
		}
	}
	n.get("externalRevision").drop(Lost, "Trimtab names revisions itself, and keeps them for whole Applications")
	return c
}

func velaTrait(n node) trait {
	return trait{typ: n.get("type").or(n.get("name")).required(), properties: n.get("properties").object(), at: n}
}

// orderByInputs keeps the order that passing values between components implies, though not the values.
func (v *velaApp) orderByInputs() {
	producers := map[string]string{}
	for _, c := range v.base {
		for _, output := range c.at.get("outputs").items() {
			producers[output.get("name").text()] = c.name
		}
		c.at.get("outputs").drop(Lost, "components cannot pass values to each other")
	}
	for i, c := range v.base {
		for _, input := range c.at.get("inputs").items() {
			if producer := producers[input.get("from").text()]; producer != "" && producer != c.name {
				v.base[i].dependsOn = with(v.base[i].dependsOn, producer)
			}
		}
		c.at.get("inputs").drop(Lost, "components cannot pass values to each other: write the value in the properties")
	}
}

// dig returns nil unless the keys lead through maps.
func dig(value any, keys ...string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func indexOf(components []component, name string) int {
	return slices.IndexFunc(components, func(c component) bool { return c.name == name })
}

// with returns a set that has the member, and leaves the given one as it is.
func with(set []string, member string) []string {
	if slices.Contains(set, member) {
		return set
	}
	return append(slices.Clip(set), member)
}
