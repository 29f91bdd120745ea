package apiserver

import (
	"context"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The signatures of objectmeta.Validate in the supported versions of the k8s.io modules.
type (
	validateV036 = func(*field.Path, any, *structural.Structural, bool) field.ErrorList
	validateV037 = func(context.Context, *field.Path, any, *structural.Structural, bool) field.ErrorList
)

// validateEmbedded checks the metadata of embedded resources with validate, which is objectmeta.Validate.
func validateEmbedded[F validateV036 | validateV037](validate F, obj map[string]any, s *structural.Structural) field.ErrorList {
	if validate, ok := any(validate).(validateV036); ok {
		return validate(nil, obj, s, false)
	}
	return any(validate).(validateV037)(context.Background(), nil, obj, s, false)
}
