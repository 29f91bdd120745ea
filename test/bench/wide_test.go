package bench

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// BenchmarkWide is the time from creating one Site with 50 children until it has its status, when each of the
// contender's requests takes 20 ms longer. It is the mean of ten Sites, made one after another.
func BenchmarkWide(b *testing.B) {
	const sites, assets = 10, 47
	each(b, frameworks, func(b *testing.B, c contender) {
		on := newCluster(b)
		on.delay(b, 20*time.Millisecond)
		p := c.start(b, on, probe.Sites)
		before := p.settle(0)
		var took time.Duration
		for i := range sites {
			var began time.Time
			on.awaitSites(b, 1, hasStatus, func() {
				began = time.Now()
				check(b, on.createSite(b.Context(), probe.Name(i), assets))
			})
			took += time.Since(began)
			p.settle(i + 1)
		}
		after := p.read()
		made, err := on.client.CoreV1().ConfigMaps(probe.Namespace).List(b.Context(), metav1.ListOptions{})
		if check(b, err); len(made.Items) != sites*(1+assets) {
			b.Fatalf("it made %d ConfigMaps, want %d", len(made.Items), sites*(1+assets))
		}
		b.ReportMetric(float64(took/sites), "ns/op")
		b.ReportMetric(float64((after.CPU-before.CPU)/sites), "cpu-ns/op")
		b.ReportMetric(float64(after.Requests-before.Requests)/sites, "requests")
	})
}

// delay leads contenders that start later through a proxy on loopback, which holds each request back.
func (c *cluster) delay(t testing.TB, by time.Duration) {
	server, err := url.Parse(c.Config().Host)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.FlushInterval = -1
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.Transport, err = rest.TransportFor(c.Config())
	check(t, err)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(by)
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	c.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"far": {Server: front.URL, CertificateAuthorityData: authority}},
		Contexts:       map[string]*clientcmdapi.Context{"far": {Cluster: "far"}},
		CurrentContext: "far",
	}, c.kubeconfig))
}
