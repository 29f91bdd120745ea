package convert

import (
	"encoding/json"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/kmeta"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// component is one of an Application's, with where it came from. Its maps and slices are shared and never changed.
type component struct {
	name, typ, instanceName string
	properties              map[string]any
	propertiesFrom          []v1alpha1.PropertiesSource
	traits                  []trait
	dependsOn               []string
	at                      node
}

type trait struct {
	typ        string
	properties map[string]any
	at         node
}

// maxComponents is the CRD's limit.
const maxComponents = 128

// componentList returns a spec's components, or none if there are too many.
func componentList(spec node) []node {
	list := spec.get("components")
	if !list.present() {
		list.invalid("is required")
	}
	items := list.items()
	if len(items) > maxComponents {
		list.refuse("has %d components, and an Application can have %d", len(items), maxComponents)
		return nil
	}
	return items
}

// objectComponent makes one Kubernetes object.
func objectComponent(name string, object map[string]any, at node) component {
	return component{name: name, typ: "k8s-objects", properties: map[string]any{"objects": []any{object}}, at: at}
}

// emitApplication gives the Application its components, and remembers where they came from.
func (s *source) emitApplication(app *v1alpha1.Application, components []component) {
	for _, c := range components {
		out := v1alpha1.Component{Name: c.name, Type: c.typ, InstanceName: c.instanceName, Properties: raw(c.properties), PropertiesFrom: c.propertiesFrom, DependsOn: c.dependsOn}
		for _, t := range c.traits {
			out.Traits = append(out.Traits, v1alpha1.Trait{Type: t.typ, Properties: raw(t.properties)})
		}
		app.Spec.Components = append(app.Spec.Components, out)
	}
	s.components = append(components, s.components...)
	s.emit(app)
}

func raw(object map[string]any) *runtime.RawExtension {
	if len(object) == 0 {
		return nil
	}
	data, _ := json.Marshal(object) // The input holds only JSON's values.
	return &runtime.RawExtension{Raw: data}
}

// names hands out DNS labels that differ from each other.
type names map[string]bool

func (taken names) claim(wish string) string {
	stem := strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(wish)), "-")
	name := kmeta.ChildName(stem, "")
	for i := 2; taken[name]; i++ {
		name = kmeta.ChildName(stem, "-"+strconv.Itoa(i))
	}
	taken[name] = true
	return name
}
