package bench

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// BenchmarkTenants times one tenant's edit, from its Application through its binding to its ConfigMap, while another
// tenant keeps the bundled controller busy.
func BenchmarkTenants(b *testing.B) {
	const edits = 9
	for _, load := range []struct {
		name  string
		start func(*cluster, *testing.B)
	}{{"idle", func(*cluster, *testing.B) {}}, {"slow-templates", (*cluster).renderSlowly}, {"stalled-targets", (*cluster).stallTargets}} {
		b.Run(load.name, func(b *testing.B) {
			on := newCluster(b)
			on.install(b)
			check(b, on.createTenant(b.Context(), "noisy"))
			on.applyf(b, `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: trimtab-system}, data: {target-hosts: 127.0.0.1}}`, settings.Name)
			on.startController(b)
			on.applyf(b, boundNote, "default", "quiet", "")
			edit := func(text string) time.Duration {
				began := time.Now()
				on.applyf(b, note, "default", text)
				await(b, on.client.CoreV1().ConfigMaps("default").Watch, "quiet-note", func(c *corev1.ConfigMap) bool { return c.Data["text"] == text })
				return time.Since(began)
			}
			edit("first")
			load.start(on, b)
			var took []time.Duration
			for i := range edits {
				time.Sleep(300 * time.Millisecond) // The edits meet the load at different moments.
				took = append(took, edit(fmt.Sprint("edit-", i)))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[edits/2].Seconds()*1000, "median-ms")
			b.ReportMetric(took[edits-1].Seconds()*1000, "worst-ms")
		})
	}
}

const (
	note = `{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {namespace: %s, name: note}, spec: {bindingsOnly: true,
  components: [{name: note, type: k8s-objects, properties: {objects: [{apiVersion: v1, kind: ConfigMap, data: {text: %s}}]}}]}}`
	boundNote = `{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationBinding, metadata: {namespace: %s, name: %s}, spec: {application: note, %s}}`
)

// renderSlowly gives the noisy tenant more Applications than there are workers, whose every component takes seconds.
func (c *cluster) renderSlowly(b *testing.B) {
	c.applyf(b, `{apiVersion: trimtab.dev/v1alpha1, kind: ComponentDefinition, metadata: {namespace: noisy, name: slow}, spec: {schematic: {cue: {template: %q}}}}`, `
import "list"
parameter: size: int
_all: list.Range(0, parameter.size, 1)
output: {apiVersion: "v1", kind: "ConfigMap", data: k: "\(len([for a in _all for b in _all if a == b {a}]))"}`)
	for i := range 8 {
		var components string
		for j := range 20 {
			components += fmt.Sprintf("{name: c%d, type: slow, properties: {size: %d}},", j, 800+j)
		}
		c.applyf(b, `{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {namespace: noisy, name: slow-%d}, spec: {components: [%s]}}`, i, components)
	}
	b.Cleanup(func() {
		made, err := c.client.CoreV1().ConfigMaps("noisy").List(context.Background(), metav1.ListOptions{})
		if check(b, err); len(made.Items) >= 8*20 {
			b.Error("the slow templates were done before the edits")
		}
	})
}

// stallTargets gives the noisy tenant four Targets that answer reads and never a write, and returns once they hold as
// many writes as the controller has workers. Each is a proxy on loopback to this cluster.
func (c *cluster) stallTargets(b *testing.B) {
	server, err := url.Parse(c.Config().Host)
	check(b, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.FlushInterval = -1
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.Transport, err = rest.TransportFor(c.Config())
	check(b, err)
	var stalled atomic.Int32
	c.applyf(b, note, "noisy", "stalled")
	for i := range 4 {
		front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				r.Header.Del("Authorization")
				proxy.ServeHTTP(w, r)
				return
			}
			stalled.Add(1)
			<-b.Context().Done()
		}))
		b.Cleanup(front.Close)
		name, authority := fmt.Sprint("stalled-", i), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
		c.applyf(b, `{apiVersion: v1, kind: Secret, metadata: {namespace: noisy, name: %[1]s}, stringData: {kubeconfig: %[2]q}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: Target, metadata: {namespace: noisy, name: %[1]s, labels: {name: %[1]s}}, spec: {kubeconfigSecretRef: {name: %[1]s}}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: Placement, metadata: {namespace: noisy, name: %[1]s}, spec: {targetSelector: {matchLabels: {name: %[1]s}}}}`,
			name, fmt.Sprintf(`{apiVersion: v1, kind: Config, contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: a}}],
  clusters: [{name: a, cluster: {server: %q, certificate-authority-data: %s}}]}`, front.URL, base64.StdEncoding.EncodeToString(authority)))
		for j := range 6 {
			c.applyf(b, boundNote, "noisy", fmt.Sprint(name, "-", j), "placement: "+name)
		}
	}
	clustertest.Eventually(b, "every worker to stall", func() error {
		if n := stalled.Load(); n < targets.Workers {
			return fmt.Errorf("%d writes have stalled", n)
		}
		return nil
	})
}
