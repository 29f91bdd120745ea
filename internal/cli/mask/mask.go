// Package mask hides the values of Secrets in what the commands print.
//
// A hidden value becomes "(secret N)". Equal values get the same N from one [Masker], so that a diff still shows which
// of them changed.
package mask

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/data"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Masker remembers the number that it gave each value.
type Masker struct{ numbers map[string]int }

// New returns a Masker for one command's output.
func New() *Masker { return &Masker{numbers: map[string]int{}} }

func (m *Masker) hide(text string) string {
	if m.numbers[text] == 0 {
		m.numbers[text] = len(m.numbers) + 1
	}
	return fmt.Sprintf("(secret %d)", m.numbers[text])
}

// Object returns a copy of obj with the values of every Secret in it hidden: its own, and those of one that it embeds,
// as a RemoteResource does. A nil obj gives nil.
func (m *Masker) Object(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj == nil {
		return nil
	}
	return &unstructured.Unstructured{Object: replaceSecrets(obj.Object, m.hide).(map[string]any)}
}

// Content returns a copy of a revision with the properties hidden that may end up in a Secret.
//
// A template can transform a value on its way, so in a component that can make a Secret only those stay that it also
// puts elsewhere as they are. Of a component that cannot be rendered here, such as a chart, all are hidden.
func (m *Masker) Content(ctx context.Context, renderer render.Renderer, namespace string, content revision.Content) revision.Content {
	rendered := map[string][]render.Object{}
	components, _ := compose.Requests(content, compose.Where{Namespace: namespace})
	for _, c := range components {
		if c.Request.Component.Definition.Helm != nil {
			continue
		}
		if objects, err := renderer.Render(ctx, c.Request); err == nil {
			rendered[c.Request.Name] = objects
		}
	}
	content.Spec = *content.Spec.DeepCopy()
	for _, c := range content.Spec.Components {
		objects, known := rendered[c.Name]
		public, hasSecret := publicValues(objects)
		if known && !hasSecret && !mentionsSecret(content, c) {
			continue
		}
		m.properties(c.Properties, public)
		for _, trait := range c.Traits {
			m.properties(trait.Properties, public)
		}
	}
	return content
}

// mentionsSecret reports whether one of a component's templates names the kind. It may then make a Secret only with a
// binding's overrides, or in another cluster.
func mentionsSecret(content revision.Content, c v1alpha1.Component) bool {
	for use := range revision.Uses([]v1alpha1.Component{c}) {
		if strings.Contains(content.Definitions[use.Kind][*use.Type].Template, `"Secret"`) {
			return true
		}
	}
	return false
}

func (m *Masker) properties(properties *runtime.RawExtension, public sets.Set[string]) {
	if properties == nil {
		return
	}
	// What does not decode is left out.
	value, _ := data.Decode(properties.Raw)
	properties.Raw, _ = json.Marshal(replaceScalars(value, func(scalar any) any {
		if text := fmt.Sprint(scalar); !public.Has(text) {
			return m.hide(text)
		}
		return scalar
	}))
}

// publicValues returns the strings and numbers that objects hold outside of Secrets' values, and not inside too.
func publicValues(objects []render.Object) (public sets.Set[string], hasSecret bool) {
	public, secret := sets.New[string](), sets.New[string]()
	for _, o := range objects {
		rest := replaceSecrets(o.Manifest.Object, func(text string) string {
			secret.Insert(text)
			return ""
		})
		replaceScalars(rest, func(scalar any) any { return public.Insert(fmt.Sprint(scalar)) })
	}
	return public.Difference(secret), len(secret) > 0
}

// replaceSecrets returns a copy of value in which each Secret's values are replaced. replace is given them decoded.
func replaceSecrets(value any, replace func(text string) string) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = replaceSecrets(item, replace)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			switch isSecret := value["kind"] == "Secret"; {
			case isSecret && key == "data":
				fields[key] = replaceScalars(value[key], func(scalar any) any { return replace(decoded(fmt.Sprint(scalar))) })
			case isSecret && key == "stringData", key == corev1.LastAppliedConfigAnnotation:
				fields[key] = replaceScalars(value[key], func(scalar any) any { return replace(fmt.Sprint(scalar)) })
			default:
				fields[key] = replaceSecrets(value[key], replace)
			}
		}
		return fields
	}
	return value
}

func decoded(text string) string {
	if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
		return string(plain)
	}
	return text
}

// replaceScalars returns a copy of value with its strings and numbers replaced, in the order of their keys.
func replaceScalars(value any, replace func(scalar any) any) any {
	switch value := value.(type) {
	case nil, bool:
		return value
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = replaceScalars(item, replace)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields[key] = replaceScalars(value[key], replace)
		}
		return fields
	}
	return replace(value)
}
