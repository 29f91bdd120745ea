package controllerruntime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	hub "sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// conversionPath is where the webhook builder registers the one handler for all kinds.
const conversionPath = "/convert"

func addConverters(scope *host.Scope, handler http.Handler, options Options, registry conversion.Registry) error {
	kinds, err := convertedKinds(options, registry)
	for _, kind := range kinds {
		// The setup of each version's webhooks registers the same conversion.
		if scope.ConverterOf(kind) != nil {
			continue
		}
		types := map[string]reflect.Type{}
		for known, goType := range options.Scheme.AllKnownTypes() {
			if known.GroupKind() == kind && known.Version != runtime.APIVersionInternal {
				types[known.Version] = goType
			}
		}
		scope.AddConverter(webhook.Converter{Kind: kind, Types: types, Convert: convertWith(handler, kind.Group)})
	}
	return err
}

// convertedKinds returns the kinds whose CRDs are this program's. The builder does not tell for which it registered the
// handler, and a scheme can hold convertible kinds of other programs, whose CRDs must be left alone.
func convertedKinds(options Options, registry conversion.Registry) (kinds []schema.GroupKind, _ error) {
	for _, obj := range options.Convert {
		kind, err := apiutil.GVKForObject(obj, options.Scheme)
		if err != nil {
			return nil, fmt.Errorf("an object in Options.Convert: %w", err)
		}
		kinds = append(kinds, kind.GroupKind())
	}
	if options.Convert != nil {
		return kinds, nil
	}
	for kind, goType := range options.Scheme.AllKnownTypes() {
		_, registered := registry.GetConverter(kind.GroupKind())
		if (registered || reflect.PointerTo(goType).Implements(reflect.TypeFor[hub.Convertible]())) && !slices.Contains(kinds, kind.GroupKind()) {
			kinds = append(kinds, kind.GroupKind())
		}
	}
	if len(kinds) > 1 {
		slices.SortFunc(kinds, func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
		return nil, fmt.Errorf("the scheme can convert %v: list this program's own kinds in Options.Convert", kinds)
	}
	return kinds, nil
}

func convertWith(handler http.Handler, group string) func(context.Context, []byte, string, string) ([]byte, error) {
	return func(ctx context.Context, object []byte, _, to string) ([]byte, error) {
		review, err := post(ctx, handler, conversionPath, webhook.ConversionReview{
			Request: &webhook.ConversionRequest{DesiredAPIVersion: group + "/" + to, Objects: []json.RawMessage{object}},
		})
		switch {
		case err != nil:
			return nil, err
		case review.Response == nil:
			return nil, errors.New("the handler gave no response")
		case len(review.Response.ConvertedObjects) != 1:
			return nil, errors.New(review.Response.Result.Message)
		}
		return review.Response.ConvertedObjects[0], nil
	}
}
