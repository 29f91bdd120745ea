package delivery

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/render"
)

// shortestSecret keeps values such as "1" from blanking every number.
const shortestSecret = 4

func isSecret(u *unstructured.Unstructured) bool {
	return u.GetKind() == "Secret" && u.GetAPIVersion() == "v1"
}

// visible keeps a Secret's data from leaving the process for a renderer.
func visible(live *unstructured.Unstructured) *unstructured.Unstructured {
	if !isSecret(live) {
		return live
	}
	content := maps.Clone(live.Object)
	delete(content, "data")
	return &unstructured.Unstructured{Object: content}
}

// redact bounds a template's message, and blanks the values of the rendered Secrets in it.
func (o *Observer) redact(text string) string {
	if text != "" && o.secrets == nil {
		o.secrets = secretTexts(o.Components)
	}
	for _, value := range o.secrets {
		text = strings.ReplaceAll(text, value, "REDACTED")
	}
	return membership.Clip(text)
}

// secretTexts returns what to blank, and never nil. A template reads properties, so that includes each property that a
// Secret holds as part of a value, as a URL holds a password.
func secretTexts(components []render.Component) []string {
	values := secretValues(components)
	if len(values) == 0 {
		return []string{}
	}
	held := strings.Join(values, "\x00")
	for _, c := range components {
		for _, use := range append([]render.Use{c.Request.Component}, c.Request.Traits...) {
			for _, property := range stringsIn(use.Properties) {
				forms := []string{property, url.QueryEscape(property), url.PathEscape(property), url.User(property).String(), strings.Trim(quoted(property), `"`)}
				if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(held, form) }) {
					values = append(values, forms...)
				}
			}
		}
	}
	// The longest go first, since one may hold another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestSecret })
}

func secretValues(components []render.Component) (values []string) {
	for _, c := range components {
		for _, obj := range c.Objects {
			if !isSecret(obj.Manifest) {
				continue
			}
			for _, field := range []string{"data", "stringData"} {
				data, _ := obj.Manifest.Object[field].(map[string]any)
				for _, value := range data {
					written, _ := value.(string)
					values = append(values, written)
					if decoded, err := base64.StdEncoding.DecodeString(written); field == "data" && err == nil {
						values = append(values, string(decoded))
					}
				}
			}
		}
	}
	return values
}

func quoted(text string) string {
	// A string always encodes.
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

// stringsIn returns the string values in JSON, at any depth.
func stringsIn(data json.RawMessage) (all []string) {
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			all = append(all, value)
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	var root any
	if json.Unmarshal(data, &root) == nil {
		walk(root)
	}
	return all
}
