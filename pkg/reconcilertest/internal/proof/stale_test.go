package proof

import (
	"context"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// withoutStreamingLists is a server that makes informers fall back on a list, which they ask for at version 0.
type withoutStreamingLists struct{ next http.RoundTripper }

func (w withoutStreamingLists) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Query().Has("sendInitialEvents") {
		return &http.Response{StatusCode: http.StatusUnprocessableEntity, Body: http.NoBody, Request: req}, nil
	}
	return w.next.RoundTrip(req)
}

// This is why rows leave out the stale start of a controller that Trimtab hosts. It holds with no leader election.
func TestAHostedControllerNeverStartsOnAStaleView(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(context.Context, reconciler.Func[*corev1.ConfigMap]) (*controller.Controller, error){
		"a generated informer": func(ctx context.Context, r reconciler.Func[*corev1.ConfigMap]) (*controller.Controller, error) {
			return controller.New(ctx, configmapinformer.Get(ctx), r)
		},
		"a typed cache": func(ctx context.Context, r reconciler.Func[*corev1.ConfigMap]) (*controller.Controller, error) {
			return controller.New(ctx, watch.Typed[*corev1.ConfigMap](ctx), r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := apiserver.New(apiserver.Options{})
			defer server.Close()
			configMaps := kubernetes.NewForConfigOrDie(server.Config(apiserver.Client{})).CoreV1().ConfigMaps("default")
			_, err := configMaps.Create(t.Context(), configMap("db", "old"), metav1.CreateOptions{})
			must(t, err)
			server.ServeStale("controllers", server.ResourceVersion())
			_, err = configMaps.Update(t.Context(), configMap("db", "new"), metav1.UpdateOptions{})
			must(t, err)
			server.HoldEvents(true)

			config, seen := server.Config(apiserver.Client{Name: "controllers"}), make(chan string, 1)
			config.Transport = withoutStreamingLists{config.Transport}
			h, err := host.New(t.Context(), host.Options{Config: config, Namespace: "default"}, controller.Define("reader", func(ctx context.Context) (*controller.Controller, error) {
				return build(ctx, func(_ context.Context, c *corev1.ConfigMap) error {
					seen <- c.Data["text"]
					return nil
				})
			}))
			must(t, err)
			h.Start()
			defer h.Stop()
			if got := <-seen; got != "new" {
				t.Errorf("the first reconcile saw %q, want %q", got, "new")
			}
		})
	}
}
