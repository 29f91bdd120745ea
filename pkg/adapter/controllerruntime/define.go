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
}

// Define names a controller-runtime controller, so that sharedmain can run it and reconcilertest can test it. setup must
// add exactly one controller to the manager, usually by calling SetupWithManager. It is called once for each process or
// table row, and never if the controller is disabled.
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
		if m.controller == nil {
			return errors.New("setup added no controller to the manager that it was given: call SetupWithManager with it")
		}
		if gather := scope.Host.Gather; gather != nil {
			host.Shared(scope.Host, func() *gathered { return &gathered{} }).Do(func() { gather(metrics.Registry) })
		}
		spec := m.controller.spec()
		spec.Demote = m.runnables.demote
		spec.Promote = func(bucket reconciler.Bucket, enqueue func(loop.Key)) error {
			m.runnables.promote(bucket)
			m.sources.replay(enqueue)
			return nil
		}
		if err := m.bridge.Connect(spec); err != nil {
			return err
		}
		scope.Go(m.runnables.run)
		scope.Host.Caches.AfterStart(m.start)
		return nil
	})
}

// gathered adds controller-runtime's registry to a host once.
type gathered struct{ sync.Once }

// start runs the event sources on every replica, and lets the controller go once their caches are filled.
func (m *hostedManager) start() {
	ctx := m.scope.Context()
	m.runnables.startClusters()
	err := m.cache.openIndexed(ctx)
	if err == nil {
		err = m.controller.startSources(ctx, m.sources)
	}
	if err != nil {
		m.cache.hold.Explain(err)
	} else if m.cache.WaitForCacheSync(ctx) {
		m.sources.started.Store(true)
		m.cache.hold.Release()
	}
}
