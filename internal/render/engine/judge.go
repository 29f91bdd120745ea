package engine

import (
	"cmp"
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/cue"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

// maxMessage keeps a custom status fit for a condition.
const maxMessage = 1024

func (e *engine) Judge(ctx context.Context, request render.Request, live []render.Object) ([]render.Verdict, error) {
	var verdicts []render.Verdict
	err := e.with(ctx, componentName(request), func(cache *cue.Cache) error {
		for source, use := range append([]render.Use{request.Component}, request.Traits...) {
			verdict, err := judge(cache, request, source, use, live)
			if err != nil && source > 0 {
				return within(traitName(use), err)
			} else if err != nil {
				return err
			}
			verdicts = append(verdicts, verdict)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return verdicts, nil
}

func judge(cache *cue.Cache, request render.Request, source int, use render.Use, live []render.Object) (render.Verdict, error) {
	var verdict render.Verdict
	if blank(use.Definition.HealthPolicy) && blank(use.Definition.CustomStatus) {
		return verdict, nil
	}
	properties, err := cue.Properties(use.Properties)
	if err != nil {
		return verdict, err
	}
	context := newContext(request, use, properties)
	for _, object := range live {
		switch {
		case object.Manifest == nil:
		case object.Key == "":
			context["output"] = visible(object.Manifest)
		case object.Source == source:
			addOutput(context, object.Key, visible(object.Manifest))
		}
	}
	healthy := true
	if !blank(use.Definition.HealthPolicy) {
		policy, err := cache.Compile(use.Definition.HealthPolicy)
		if err != nil {
			return verdict, within("healthPolicy", err)
		}
		healthy, verdict.Message = policy.Healthy(properties, context)
		verdict.Healthy = &healthy
	}
	if !blank(use.Definition.CustomStatus) {
		status, err := cache.Compile(use.Definition.CustomStatus)
		if err != nil {
			return verdict, within("customStatus", err)
		}
		context["status"] = map[string]any{"healthy": healthy}
		verdict.Message = cmp.Or(status.Message(properties, context), verdict.Message)
	}
	verdict.Message = message.Truncate(verdict.Message, maxMessage)
	return verdict, nil
}

// visible returns what status templates see of an object: nothing that holds a Secret's data, and no managed fields,
// which are large.
func visible(live *unstructured.Unstructured) map[string]any {
	object := maps.Clone(live.Object)
	secret := live.GetKind() == "Secret"
	if secret {
		delete(object, "data")
		delete(object, "stringData")
	}
	if metadata, ok := object["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		object["metadata"] = metadata
		delete(metadata, "managedFields")
		if annotations, ok := metadata["annotations"].(map[string]any); ok && secret {
			annotations = maps.Clone(annotations)
			metadata["annotations"] = annotations
			delete(annotations, corev1.LastAppliedConfigAnnotation)
		}
	}
	return object
}

func blank(source string) bool { return strings.TrimSpace(source) == "" }
