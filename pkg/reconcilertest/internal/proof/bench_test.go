package proof

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// The same controller-runtime reconciler creates a child and then updates it, in each kind of test.
var pageFollows = story{given: objects{blog("hello")}, steps: []step{{apply: blog("bye")}}, want: objects{configMap("blog", "bye")}}

// quiet drops the notes of a row.
type quiet struct{ *testing.B }

func (quiet) Logf(string, ...any) {}

func BenchmarkSameTest(b *testing.B) {
	s := runtimeStyle(b, eachWidget(keepPage), &corev1.ConfigMap{})
	b.Run("fake client", func(b *testing.B) {
		for b.Loop() {
			s.oneShot(b, pageFollows)
		}
	})
	for name, options := range map[string]rt.Options{"row": {}, "explored row": {Explore: true}} {
		b.Run(name, func(b *testing.B) {
			row := rt.Table{pageFollows.row(name)}.With(options)[0]
			row.Run(quiet{b}, s.definition) // This builds the server's schemas, once a process.
			for b.Loop() {
				row.Run(quiet{b}, s.definition)
			}
		})
	}
	b.Run("envtest", onEnvtest)
}

// onEnvtest shares one control plane and one manager, as a suite does, and reports their start apart.
func onEnvtest(b *testing.B) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		b.Skip("set KUBEBUILDER_ASSETS to a directory that holds etcd and kube-apiserver")
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	must(b, yaml.Unmarshal(testkit.CRD("Widget", true), crd))
	env, began := &envtest.Environment{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}, UseExistingCluster: new(false)}, time.Now()
	connection, err := env.Start()
	must(b, err)
	b.Cleanup(func() { must(b, env.Stop()) })
	mgr, err := manager.New(connection, manager.Options{
		Scheme: newScheme(b), Logger: logr.Discard(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(b, err)
	must(b, builder.ControllerManagedBy(mgr).For(&widget{}).Owns(&corev1.ConfigMap{}).Complete(eachWidget(keepPage)(mgr.GetClient())))
	ctx, stopped := b.Context(), make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	b.Cleanup(func() { must(b, <-stopped) })

	n := 0
	test := func() {
		n++
		w := blog("hello")
		w.Name = fmt.Sprint("blog-", n)
		awaitPage := func() {
			must(b, wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				page := &corev1.ConfigMap{}
				return mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(w), page) == nil && page.Data["text"] == w.Spec.Value, nil
			}))
		}
		must(b, mgr.GetClient().Create(ctx, w))
		awaitPage()
		w.Spec.Value = "bye"
		must(b, mgr.GetClient().Update(ctx, w))
		awaitPage()
	}
	test()
	start := time.Since(began)
	for b.Loop() {
		test()
	}
	b.ReportMetric(start.Seconds(), "start-s")
}
