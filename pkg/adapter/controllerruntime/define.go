package controllerruntime

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"knative.dev/pkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Options are the fields of [manager.Options] that still apply. The process's flags stand in for the rest.
type Options struct {
	// Scheme defaults to client-go's.
	Scheme *runtime.Scheme
	// Cache can give namespaces, selectors and transforms, as defaults or by object, and ReaderFailOnMissingInformer.
	// Any other field is an error.
	Cache cache.Options
	// Client can give a field owner, or the kinds that are read without the cache.
	Client client.Options
	// WebhookManifests is the YAML of the webhook configurations, which kubebuilder writes to
	// config/webhook/manifests.yaml. Each handler is registered as the entries with its path say, and without one not at
	// all. By default a handler must have the builder's path for a kind, and is registered as kubebuilder's marker would:
	// for creates and updates of that kind, failing closed.
	WebhookManifests []byte
	// Convert has an object of each kind whose CRD is to be pointed at the conversion webhook. It is needed only if the
	// scheme has several convertible kinds, since some may be another program's.
	Convert []client.Object
}

// Define names a controller-runtime controller, its webhooks, or both, so that sharedmain can run them and
// reconcilertest can test them. setup can add one controller to the manager, usually by calling SetupWithManager, and any
// number of webhooks, Runnables and health checks. It is called once for each process, and never if the definition is
// disabled.
func Define(name string, options Options, setup func(ctx context.Context, mgr manager.Manager) error) controller.Definition {
	if options.Scheme == nil {
		options.Scheme = scheme.Scheme
	}
	return host.Define[controller.Definition](name, func(scope *host.Scope) error {
		m, err := newManager(scope, options)
		if err != nil {
			return err
		}
		mgr, err := withRecorder(m, manager.Manager.GetEventRecorder)
		if err != nil {
			return err
		}
		if err := setup(scope.Context(), mgr); err != nil {
			return err
		}
		if err := m.webhooks.host(options, m.converters); err != nil {
			return err
		}
		if m.controller == nil && m.runnables.empty() && len(m.webhooks.handlers)+len(scope.Checks) == 0 {
			return errors.New("setup added no controller or webhook to the manager that it was given: call SetupWithManager with it")
		}
		if gather := scope.Host.Gather; gather != nil {
			host.Shared(scope.Host, func() *gathered { return &gathered{} }).Do(func() { gather(metrics.Registry) })
		}
		if err := m.connect(); err != nil {
			return err
		}
		scope.Go(m.runnables.everywhere.run)
		scope.Host.Caches.AfterStart(func() { m.runnables.clusters.run(scope.Context()) })
		scope.Host.Caches.AfterStart(m.start)
		return nil
	})
}

// connect makes the definition's loop, if it has anything that only a leader runs.
func (m *hostedManager) connect() error {
	spec := loop.Spec{Workers: 1, Reconcile: func(*loop.Run) error { return nil }}
	if m.controller != nil {
		spec = m.controller.spec(m.bridge)
	} else if m.runnables.leader.empty() {
		return nil
	}
	m.scope.GoOnLeader(m.runnables.lead)
	spec.Promote = func(_ reconciler.Bucket, enqueue func(loop.Key)) error {
		m.sources.replay(enqueue)
		return nil
	}
	return m.bridge.Connect(spec)
}

// gathered adds controller-runtime's registry to a host once.
type gathered struct{ sync.Once }

// start runs the event sources on every replica, and lets the controller go once their caches are filled.
func (m *hostedManager) start() {
	ctx := m.scope.Context()
	err := m.cache.openIndexed(ctx)
	if err == nil && m.controller != nil {
		err = m.controller.startSources(ctx, m.sources)
	}
	if err != nil {
		m.cache.hold.Explain(err)
	} else if m.cache.WaitForCacheSync(ctx) {
		m.sources.started.Store(true)
		m.cache.hold.Release()
	}
}
