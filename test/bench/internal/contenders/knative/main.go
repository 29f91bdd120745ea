// Command knative is the contender that is built on knative.dev/pkg. Tuned, it logs at warn.
package main

import (
	"context"
	"net"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/observability"
	"knative.dev/pkg/observability/metrics"
	k8sruntime "knative.dev/pkg/observability/runtime/k8s"

	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// main takes the steps of sharedmain.Main, without its servers, which would listen on every address.
func main() {
	p := probe.Start()
	config := observability.DefaultConfig()
	config.Metrics = metrics.Config{Protocol: metrics.ProtocolPrometheus, Endpoint: freeAddress()}
	ctx, startInformers := injection.EnableInjectionOrDie(observability.WithConfig(context.Background(), config), p.Config)
	logger, level := sharedmain.SetupLoggerOrDie(ctx, "contender")
	if p.Tuned {
		level.SetLevel(zap.WarnLevel)
	}
	ctx = logging.WithLogger(ctx, logger)
	sharedmain.SetupObservabilityOrDie(ctx, "contender", logger, k8sruntime.NewProfilingServer(logger))

	var impl *controller.Impl
	if p.Mode == probe.Empty {
		impl = controller.NewContext(ctx, empty{p}, controller.ControllerOptions{WorkQueueName: "empty", Logger: logger})
	} else {
		impl = newSiteController(ctx, p)
	}
	impl.Concurrency = probe.Workers
	startInformers()
	go p.Serve(probe.Queue{Enqueue: impl.EnqueueKey, Resync: func(keys []types.NamespacedName) {
		for _, key := range keys {
			impl.EnqueueSlowKey(key)
		}
	}})
	probe.Must(controller.StartAll(ctx, impl))
}

// freeAddress is for Knative's metrics server, which refuses port 0.
func freeAddress() string {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	probe.Must(err)
	defer listener.Close()
	return listener.Addr().String()
}

type empty struct{ probe *probe.Probe }

func (e empty) Reconcile(_ context.Context, key string) error {
	e.probe.Reconciled(key[len(probe.Namespace+"/"):])
	return nil
}
