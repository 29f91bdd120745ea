package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// label adds the two labels to objects and pod templates that lack them, unless that would change what a selector picks.
func label(objects []render.Object, request render.Request) {
	context := request.Context
	labels := map[string]string{render.LabelApplication: context.AppName, render.LabelComponent: context.Name}
	// A Service that selects the component means the workload's pods, not those of a Job or a cache beside it.
	selected := slices.ContainsFunc(objects, func(o render.Object) bool {
		return field(o.Manifest.Object, "spec", "selector", render.LabelComponent) != nil
	})
	plain := request.Release != nil && request.Release.PlainPods && !selected
	for i, object := range objects {
		pods, selector := podTemplate(object.Manifest.Object)
		added := 0
		for key, value := range labels {
			addLabel(object.Manifest.Object, key, value)
			bystander := selected && object.Key != "" && key == render.LabelComponent
			if pods != nil && !plain && !bystander && !hasExpression(selector, key) && addLabel(pods, key, value) {
				added++
			}
		}
		// A Job's spec decides whether it runs again, and must not depend on whether it still exists.
		objects[i].LabeledPods = added == len(labels) && object.Manifest.GetKind() != "Job" && field(object.Manifest.Object, "spec", "template") != nil
	}
}

func addLabel(object map[string]any, key, value string) (added bool) {
	if metadata, ok := child(object, "metadata"); ok {
		if labels, ok := child(metadata, "labels"); ok && labels[key] == nil {
			labels[key], added = value, true
		}
	}
	return added
}

// podTemplate finds a pod template where the built-in workloads, and most custom ones, have it.
func podTemplate(object map[string]any) (template, selector map[string]any) {
	for _, path := range [][]string{{"spec"}, {"spec", "jobTemplate", "spec"}} {
		if spec, _ := field(object, path...).(map[string]any); field(spec, "template", "spec", "containers") != nil {
			template, _ = spec["template"].(map[string]any)
			selector, _ = spec["selector"].(map[string]any)
			return template, selector
		}
	}
	return nil, nil
}

func hasExpression(selector map[string]any, key string) bool {
	expressions, _ := selector["matchExpressions"].([]any)
	return slices.ContainsFunc(expressions, func(item any) bool {
		expression, _ := item.(map[string]any)
		return expression["key"] == key && (expression["operator"] == "DoesNotExist" || expression["operator"] == "NotIn")
	})
}

func field(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}
