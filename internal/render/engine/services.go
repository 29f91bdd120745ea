package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// joinServices makes one of two Services that have one name and one selector, if it can. KubeVela's webservice, expose
// and gateway each name theirs after the component, and are used together.
func (r *rendering) joinServices(first *render.Object, later render.Object) bool {
	a, b := first.Manifest.Object, later.Manifest.Object
	selector := field(a, "spec", "selector")
	if a["apiVersion"] != "v1" || a["kind"] != "Service" || first.Key == "" || first.Source == later.Source ||
		selector == nil || !reflect.DeepEqual(selector, field(b, "spec", "selector")) {
		return false
	}
	// Status templates see only their own definition's outputs, and the Service can be only one's.
	if r.judges(later) {
		if r.judges(*first) {
			return false
		}
		first.Source, first.Key = later.Source, later.Key
	}
	ports, _ := field(a, "spec", "ports").([]any)
	added, _ := field(b, "spec", "ports").([]any)
	for _, port := range added {
		if i := slices.IndexFunc(ports, func(p any) bool { return portID(p) == portID(port) }); i >= 0 {
			ports[i] = merged(ports[i], port)
		} else {
			ports = append(ports, port)
		}
	}
	joined := merged(a, b)
	if len(ports) > 0 {
		joined = merged(joined, map[string]any{"spec": map[string]any{"ports": ports}})
	}
	first.Manifest.Object, _ = joined.(map[string]any)
	return true
}

// merged applies a JSON merge patch. Both are decoded JSON, so the only failure is a target that is not an object, which
// the patch then replaces.
func merged(target, patch any) any {
	before, _ := json.Marshal(target)
	changes, _ := json.Marshal(patch)
	after, err := jsonpatch.MergePatch(before, changes)
	if err != nil {
		return patch
	}
	value, _ := data.Decode(after)
	return value
}

func portID(port any) string {
	fields, _ := port.(map[string]any)
	protocol, _ := fields["protocol"].(string)
	return fmt.Sprint(fields["port"], cmp.Or(protocol, "TCP"))
}

// judges reports whether the status templates of an output's definition name it.
func (r *rendering) judges(output render.Object) bool {
	definition := r.request.Component.Definition
	if output.Source > 0 {
		definition = r.request.Traits[output.Source-1].Definition
	}
	status := definition.HealthPolicy + definition.CustomStatus
	return strings.Contains(status, "outputs."+output.Key) || strings.Contains(status, `outputs["`+output.Key)
}
