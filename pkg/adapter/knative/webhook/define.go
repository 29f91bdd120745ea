package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	kwebhook "knative.dev/pkg/webhook"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// Define names a constructor that returns the NewAdmissionController of Knative's package defaulting, validation,
// configmaps or psbinding, or a NewConversionController. It is registered for the requests that Knative would register
// it for, failing closed. The ConfigMap webhook takes only those in the system namespace. The constructors still ask
// for informers, so keep their permissions.
//
// A binding's webhook follows the kinds of its subjects, except in a table on a real control plane, where it is not
// called. Its BaseReconciler is a controller like any other, for package knative's Define.
func Define(name string, constructor injection.ControllerConstructor) controller.Definition {
	return knative.Define(name, func(ctx context.Context, configs configmap.Watcher) *kcontroller.Impl {
		if kwebhook.GetOptions(ctx) == nil {
			ctx = kwebhook.WithOptions(ctx, kwebhook.Options{})
		}
		impl := constructor(ctx, configs)
		if impl != nil && impl.Reconciler != nil {
			scope := host.ScopeFrom(ctx)
			if err := add(scope, impl); err != nil {
				impl.WorkQueue().ShutDown()
				panic(err) // As a Knative constructor fails. The host reports it as an error.
			}
		}
		return impl
	})
}

func add(scope *host.Scope, impl *kcontroller.Impl) (err error) {
	r := impl.Reconciler
	value := reflect.Indirect(reflect.ValueOf(r))
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("cannot read the kinds of %T (%v): only the knative.dev/pkg in Trimtab's go.mod is supported", r, problem)
		}
	}()
	var hooks []webhook.Hook
	switch strings.TrimPrefix(value.Type().PkgPath(), "knative.dev/pkg/webhook/") {
	case "resourcesemantics/defaulting":
		hooks = defaultingHooks(value)
	case "resourcesemantics/validation":
		hooks = validationHooks(value)
	case "configmaps":
		hooks = configMapHooks(scope.Host.Namespace)
	case "psbinding":
		return addBinding(scope, impl)
	case "resourcesemantics/conversion":
		for _, converter := range converters(value) {
			if other := scope.ConverterOf(converter.Kind); other != nil {
				return fmt.Errorf("%s already converts %s", other.Name, converter.Kind)
			}
			converter.Convert = convertWith(r.(kwebhook.ConversionController), converter.Kind.Group)
			scope.AddConverter(converter)
		}
	default:
		return fmt.Errorf("%T is not one of Knative's defaulting, validation, ConfigMap, binding and conversion webhooks", r)
	}
	for _, hook := range hooks {
		hook.Admit = admitWith(r.(kwebhook.AdmissionController))
		scope.AddHook(hook)
	}
	if !scope.ServesWebhooks() {
		return errors.New("the webhook has no kinds")
	}
	return nil
}

func admitWith(c kwebhook.AdmissionController) func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, path.Join("/", c.Path()), http.NoBody)
		if err != nil {
			return webhook.Undecided(err)
		}
		resp := c.Admit(apis.WithHTTPRequest(ctx, request), req)
		if resp != nil && len(resp.Warnings) > 0 {
			// The API server drops a warning that has a line break.
			resp.Warnings = strings.Split(strings.Join(resp.Warnings, "\n"), "\n")
		}
		return resp
	}
}

func convertWith(c kwebhook.ConversionController, group string) func(context.Context, []byte, string, string) ([]byte, error) {
	return func(ctx context.Context, object []byte, _, to string) ([]byte, error) {
		resp := c.Convert(ctx, &apiextensionsv1.ConversionRequest{DesiredAPIVersion: group + "/" + to, Objects: []runtime.RawExtension{{Raw: object}}})
		if len(resp.ConvertedObjects) != 1 {
			return nil, errors.New(resp.Result.Message)
		}
		return resp.ConvertedObjects[0].MarshalJSON()
	}
}
