package webhook

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	registrationlisters "k8s.io/client-go/listers/admissionregistration/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"
	kwebhook "knative.dev/pkg/webhook"
	"knative.dev/pkg/webhook/certificates/resources"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// addBinding hosts the webhook of package psbinding. Its reconciler indexes the bindings, and writes a configuration for
// their subjects' kinds. So it runs on every replica, against a configuration in memory, and the process registers what
// it writes there.
func addBinding(scope *host.Scope, impl *kcontroller.Impl) error {
	written := &configuration{}
	if err := errors.Join(written.attach(impl.Reconciler), impl.Reconciler.Reconcile(scope.Context(), "")); err != nil {
		return err
	}
	dynamic, indexed := &webhook.Dynamic{SetsRules: true}, make(chan struct{})
	register := func(ctx context.Context) {
		// It fails only for a binding's subject, and is queued again when that changes.
		if err := impl.Reconciler.Reconcile(ctx, ""); err != nil {
			scope.Logger.Error("Cannot index the bindings", zap.Error(err))
			return
		}
		dynamic.Set(webhook.Selection{Rules: slices.DeleteFunc(written.entry.Rules, invalid), NamespaceSelector: *written.entry.NamespaceSelector})
	}
	scope.Go(func(ctx context.Context) {
		register(ctx)
		close(indexed)
		for queue := impl.WorkQueue(); ; register(ctx) {
			key, shutdown := queue.Get()
			if shutdown {
				return
			}
			queue.Done(key)
		}
	})
	admit := admitWith(impl.Reconciler.(kwebhook.AdmissionController))
	scope.AddHook(webhook.Hook{
		Mutating: true, Reinvoke: true, Dynamic: dynamic, ObjectSelector: written.entry.ObjectSelector,
		Admit: func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
			select {
			case <-indexed:
				return admit(ctx, req)
			case <-ctx.Done():
				return webhook.Undecided(ctx.Err())
			}
		},
	})
	return nil
}

// invalid reports whether a binding's subject has made a rule for which the API server could refuse the configuration,
// and with it the process's other webhooks.
func invalid(rule webhook.Rule) bool {
	names := slices.Concat(rule.APIVersions, []string{strings.TrimSuffix(rule.Resources[0], "/*")})
	if group := rule.APIGroups[0]; group != "" {
		names = append(names, group)
	}
	return slices.ContainsFunc(names, func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
}

// configuration is as much of a client as takes the update of one webhook configuration.
type configuration struct {
	registrationclient.MutatingWebhookConfigurationInterface
	entry registrationv1.MutatingWebhook
}

type (
	clientset struct {
		kubernetes.Interface
		group apiGroup
	}
	apiGroup struct {
		registrationclient.AdmissionregistrationV1Interface
		configuration *configuration
	}
)

func (c clientset) AdmissionregistrationV1() registrationclient.AdmissionregistrationV1Interface {
	return c.group
}

func (g apiGroup) MutatingWebhookConfigurations() registrationclient.MutatingWebhookConfigurationInterface {
	return g.configuration
}

func (c *configuration) Update(_ context.Context, config *registrationv1.MutatingWebhookConfiguration, _ metav1.UpdateOptions) (*registrationv1.MutatingWebhookConfiguration, error) {
	c.entry = config.Webhooks[0]
	return config, nil
}

// attach sets the reconciler's exported fields by name, so that programs with no bindings need not link their package.
func (c *configuration) attach(r kcontroller.Reconciler) error {
	fields := reflect.ValueOf(r).Elem()
	name := fields.FieldByName("Name").String()
	configurations, secrets := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	fields.FieldByName("Client").Set(reflect.ValueOf(clientset{group: apiGroup{configuration: c}}))
	fields.FieldByName("MWHLister").Set(reflect.ValueOf(registrationlisters.NewMutatingWebhookConfigurationLister(configurations)))
	fields.FieldByName("SecretLister").Set(reflect.ValueOf(corelisters.NewSecretLister(secrets)))
	return errors.Join(
		configurations.Add(&registrationv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Webhooks:   []registrationv1.MutatingWebhook{{Name: name, ClientConfig: registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{}}}},
		}),
		secrets.Add(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: system.Namespace(), Name: fields.FieldByName("SecretName").String()},
			Data:       map[string][]byte{resources.CACert: nil},
		}),
		r.(reconciler.LeaderAware).Promote(reconciler.UniversalBucket(), func(reconciler.Bucket, types.NamespacedName) {}),
	)
}
