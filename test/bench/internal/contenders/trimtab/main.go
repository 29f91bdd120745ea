// Command trimtab is the contender that is built on Trimtab.
package main

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
	"github.com/trimtab-dev/trimtab/pkg/watch"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

func main() {
	p := probe.Start()
	var definition controller.Definition
	election := "--leader-elect=false"
	switch p.Mode {
	case probe.Empty:
		definition = probed(p, newEmptyController)
	case probe.Sites:
		definition = probed(p, newSiteController)
	case probe.Replica:
		definition, election = probed(p, newSiteController), "--buckets=12"
	case probe.Pods:
		definition = podmeta.Controller
		go p.Serve(probe.Queue{})
	case probe.Webhook:
		definition = podmeta.Webhook
		go p.Serve(probe.Queue{})
	}
	sharedmain.Process{Name: "contender", Config: p.Config, Args: []string{
		election, "--workers=" + strconv.Itoa(probe.Workers),
		"--probe-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--debug-address=127.0.0.1:0",
	}}.Main(context.Background(), definition)
}

func probed(p *probe.Probe, build func(context.Context, *probe.Probe) (*controller.Controller, error)) controller.Definition {
	return controller.Define(string(p.Mode), func(ctx context.Context) (*controller.Controller, error) {
		c, err := build(ctx, p)
		if err != nil {
			return nil, err
		}
		return c, controller.Go(ctx, func(context.Context) {
			go p.Serve(probe.Queue{Enqueue: c.Enqueue, Resync: func([]types.NamespacedName) { c.Resync() }})
		})
	})
}

// newEmptyController does more for a key than its peers: Trimtab always looks the object up, and copies it.
func newEmptyController(ctx context.Context, p *probe.Probe) (*controller.Controller, error) {
	configMaps := watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"), watch.Namespaces(probe.Namespace))
	return controller.New(ctx, configMaps, reconciler.Func[*metav1.PartialObjectMetadata](
		func(_ context.Context, obj *metav1.PartialObjectMetadata) error {
			p.Reconciled(obj.Name)
			return nil
		}))
}
