package sharedmain_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
)

// writeCertificate returns a client that trusts only what it wrote.
func writeCertificate(t *testing.T, dir string) *http.Client {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{"tls.crt": chain, "tls.key": key} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestSecureMetrics(t *testing.T) {
	rig, dir := newRig(t), t.TempDir()
	apply(t, rig, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: scraper, namespace: NAMESPACE}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: other, namespace: NAMESPACE}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE}, rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAMESPACE}
subjects: [{kind: ServiceAccount, name: scraper, namespace: NAMESPACE}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: config-observability, namespace: NAMESPACE}, data: {metrics-protocol: prometheus, metrics-endpoint: "127.0.0.1:0"}}`)
	client := writeCertificate(t, dir)
	p := run(t, rig, nil, []string{"--metrics-secure", "--metrics-cert-dir=" + dir}, widgets("w", copyValue))
	scrape := func(authorization string) string {
		req := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+p.Metrics+"/metrics", nil))(t)
		req.Header.Set("Authorization", authorization)
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		return fmt.Sprintf("%d %s", resp.StatusCode, testkit.Must(io.ReadAll(resp.Body))(t))
	}
	bearer := func(account string) string {
		request := rig.Kube.CoreV1().ServiceAccounts(rig.Namespace).CreateToken
		return "Bearer " + testkit.Must(request(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))(t).Status.Token
	}
	allowed := bearer("scraper")
	await(t, func() string { return scrape(allowed) }, "^200", metrics.Ready)

	for authorization, want := range map[string]string{
		"": "401 Unauthorized\n", "Basic YTpi": "401 Unauthorized\n", "Bearer wrong": "401 Unauthorized\n", bearer("other"): "403 Forbidden\n",
	} {
		if got := scrape(authorization); got != want {
			t.Errorf("with %.20q: %.40q, want %q", authorization, got, want)
		}
	}
	if got := fetch(t, p.Metrics, "/metrics"); strings.Contains(got, metrics.Ready) {
		t.Error("the metrics are served without TLS")
	}
	await(t, p.log.String, "metrics-endpoint.*--metrics-secure")

	client = writeCertificate(t, dir)
	if got := scrape(allowed); !strings.HasPrefix(got, "200") {
		t.Errorf("after a new certificate: %.40q", got)
	}
}
