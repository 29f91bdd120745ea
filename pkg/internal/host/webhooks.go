package host

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// HealthCheck is an adapted program's own part in a probe.
type HealthCheck struct {
	Name string
	// Liveness puts it in /healthz. Otherwise it is in /readyz.
	Liveness bool
	Check    func(*http.Request) error
}

// ServesWebhooks reports whether the definition has an admission handler or a converter.
func (s *Scope) ServesWebhooks() bool { return len(s.Hooks)+len(s.Converters) > 0 }

// AddHook adds an admission handler, whose name is put after the definition's. Its requests see the scope's values, as
// a controller's reconciles do. It is not called for the removal of the framework's own finalizers, so that it cannot make
// an object undeletable.
func (s *Scope) AddHook(hook webhook.Hook) {
	if hook.Name == "" {
		hook.Name = s.Name
	} else {
		hook.Name = s.Name + "." + hook.Name
	}
	admit := hook.Admit
	hook.Admit = func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if webhook.RemovesOwnFinalizers(req, s.Host.Finalizers) {
			return &admissionv1.AdmissionResponse{Allowed: true}
		}
		return admit(requestContext{ctx, s.ctx}, req)
	}
	s.Hooks = append(s.Hooks, &hook)
}

// AddConverter is AddHook for the converter of a kind.
func (s *Scope) AddConverter(converter webhook.Converter) {
	convert := converter.Convert
	converter.Name = s.Name
	converter.Convert = func(ctx context.Context, object []byte, from, to string) ([]byte, error) {
		return convert(requestContext{ctx, s.ctx}, object, from, to)
	}
	s.Converters = append(s.Converters, &converter)
}

// AddAuthenticator is AddHook for a handler of TokenReviews. It is not called until the scope is ready.
func (s *Scope) AddAuthenticator(path string, handler http.Handler) {
	if s.Authenticators == nil {
		s.Authenticators = map[string]http.Handler{}
	}
	s.Authenticators[path] = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if err := s.Ready(); err != nil {
			http.Error(w, s.Name+" is not ready", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, req.WithContext(requestContext{req.Context(), s.ctx}))
	})
}

// ConverterOf returns the converter that an earlier definition, or this one, has added for a kind, or nil.
func (s *Scope) ConverterOf(kind schema.GroupKind) *webhook.Converter {
	for _, scope := range append(slices.Clone(s.Host.Scopes), s) {
		for _, converter := range scope.Converters {
			if converter.Kind == kind {
				return converter
			}
		}
	}
	return nil
}

// KindOf is [kube.KindOf], and then asks the host's scheme.
func (s *Scope) KindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	kind, err := kube.KindOf(obj)
	if err == nil {
		return kind, nil
	}
	if s.Host.Scheme != nil {
		if kinds, _, err := s.Host.Scheme.ObjectKinds(obj); err == nil {
			return kinds[0], nil
		}
	}
	return kind, fmt.Errorf("the kind of %T is unknown: give the type a GetGroupVersionKind method, or add it to client-go's scheme.Scheme", obj)
}

// requestContext ends with a request, and has a scope's values behind the request's own.
type requestContext struct {
	context.Context
	scope context.Context
}

func (c requestContext) Value(key any) any {
	if key != (scopeKey{}) && key != (kube.CallerKey{}) {
		if value := c.Context.Value(key); value != nil {
			return value
		}
	}
	if informer, cache := ScopeFrom(c.scope).unsynced(key); cache != nil {
		awaitSynced(cache, c.Done()) // A request that runs out of time gets the failure policy, whatever it reads.
		return informer
	}
	return c.scope.Value(key)
}
