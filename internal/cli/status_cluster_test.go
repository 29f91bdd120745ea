package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// tenancy is a namespace in which no controller runs, so that a test writes the status it needs.
type tenancy struct {
	*testing.T
	cluster               *localcluster.Cluster
	client                dynamic.Interface
	namespace, kubeconfig string
}

var installCRDs sync.Once

func newTenancy(t *testing.T) *tenancy {
	cluster := clustertest.Shared(t, localcluster.Options{NoWorkloads: true})
	c := &tenancy{T: t, cluster: cluster, namespace: clustertest.Namespace(t, cluster), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	installCRDs.Do(c.installCRDs)
	unlimited := cluster.Config()
	unlimited.QPS = -1
	client, err := dynamic.NewForConfig(unlimited)
	c.must(err)
	c.client = client
	c.must(os.WriteFile(c.kubeconfig, cluster.Kubeconfig(), 0o600))
	return c
}

func (c *tenancy) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *tenancy) installCRDs() {
	required, err := config.Required()
	c.must(err)
	optional, err := config.Optional()
	c.must(err)
	var crds [][]byte
	for _, file := range append(required, optional...) {
		if strings.Contains(file.Name, "-crd") {
			crds = append(crds, file.Data)
		}
	}
	c.must(c.cluster.Apply(c.Context(), crds...))
}

// apply writes objects and then their status. As a namespace, NS stands for the test's own.
func (c *tenancy) apply(stream string) (last *unstructured.Unstructured) {
	c.Helper()
	documents, err := manifest.Parse("test", []byte(strings.ReplaceAll(stream, "namespace: NS", "namespace: "+c.namespace)))
	c.must(err)
	for _, document := range documents {
		obj := document.Unstructured()
		// Server-side apply parses YAML, which refuses some of the characters that a create accepts.
		if last, err = c.resource(obj).Create(c.Context(), obj, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			last, err = c.resource(obj).Apply(c.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "test", Force: true})
		}
		c.must(err)
		if status := obj.Object["status"]; status != nil {
			patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/status", "value": status}})
			c.must(err)
			_, err = c.resource(obj).Patch(c.Context(), obj.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
			c.must(err)
		}
	}
	return last
}

func (c *tenancy) resource(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return c.client.Resource(resource).Namespace(c.namespace)
}

// app applies an Application of the group with the given fields.
func (c *tenancy) app(group, name, fields string) *unstructured.Unstructured {
	c.Helper()
	version := map[string]string{"trimtab.dev": "v1alpha1", "app.k8s.io": "v1beta1"}[group]
	return c.apply(fmt.Sprintf("apiVersion: %s/%s\nkind: Application\nmetadata: {name: %s}\n%s", group, version, name, fields))
}

// proxy makes later commands reach the server through a proxy, for which the absent paths do not exist.
func (c *tenancy) proxy(absent func(path string) bool) *httptest.Server {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	c.must(err)
	server, err := url.Parse(config.Host)
	c.must(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(config)
	c.must(err)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if absent(req.URL.Path) {
			http.NotFound(w, req)
		} else {
			proxy.ServeHTTP(w, req)
		}
	}))
	c.Cleanup(front.Close)
	c.must(os.WriteFile(c.kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, front.URL), 0o600))
	return front
}

// restrict makes later commands run with only the given RBAC rules, which must allow the command in probe.
func (c *tenancy) restrict(rules string, probe ...string) {
	c.Helper()
	c.apply(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenant}
rules: ` + rules + `
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: ServiceAccount, name: default, namespace: NS}]`)
	kubeconfig, err := c.cluster.ServiceAccountKubeconfig(c.Context(), c.namespace, "default")
	c.must(err)
	c.must(os.WriteFile(c.kubeconfig, kubeconfig, 0o600))
	clustertest.Eventually(c, "the Role to apply", func() error {
		if got := c.run(probe...); got.Code == exitUnusable {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
}

func (c *tenancy) run(args ...string) outcome { return c.start(c.Context(), args...).finish() }

func (c *tenancy) want(want outcome, args ...string) {
	c.Helper()
	if diff := cmp.Diff(want, c.run(args...)); diff != "" {
		c.Errorf("trimtab %s (-want +got):\n%s", strings.Join(args, " "), diff)
	}
}

// mentions checks the exit code, and that either stream holds each part.
func (c *tenancy) mentions(got outcome, code int, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, part) {
			c.Errorf("got %+v\nwant code %d and %q", got, code, part)
		}
	}
}

// running is a command whose output can be read while it runs.
type running struct {
	c              *tenancy
	stdout, stderr sharedText
	code           chan int
}

func (c *tenancy) start(ctx context.Context, args ...string) *running {
	r := &running{c: c, code: make(chan int, 1)}
	args = append([]string{args[0], "--kubeconfig", c.kubeconfig, "-n", c.namespace}, args[1:]...)
	go func() { r.code <- Run(ctx, args, Streams{Out: &r.stdout, Err: &r.stderr}) }()
	return r
}

func (r *running) await(part string) {
	r.c.Helper()
	clustertest.Eventually(r.c, part, func() error {
		if got := r.stdout.String() + r.stderr.String(); !strings.Contains(got, part) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func (r *running) finish() outcome {
	code, shorten := <-r.code, strings.NewReplacer(r.c.namespace, "NS")
	return outcome{code, shorten.Replace(r.stdout.String()), shorten.Replace(r.stderr.String())}
}

type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
