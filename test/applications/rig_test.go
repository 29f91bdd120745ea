// Package applications tests both Application controllers on a real API server, under the shipped ServiceAccount.
package applications

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/sigapp"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// rig is an administrator's view of a cluster with Trimtab installed. Tests that share a cluster run one at a time,
// each with a process of its own.
type rig struct {
	testing.TB
	cluster *localcluster.Cluster
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	apps    versioned.Interface
	mapper  meta.ResettableRESTMapper
}

var installed = map[*localcluster.Cluster]bool{}

func shared(t testing.TB) *rig {
	return newRig(t, clustertest.Shared(t, localcluster.Options{NoWorkloads: true}))
}

func newRig(t testing.TB, cluster *localcluster.Cluster) *rig {
	admin := cluster.Config()
	admin.QPS, admin.WarningHandler = -1, rest.NoWarnings{}
	r := &rig{
		TB: t, cluster: cluster,
		kube: kubernetes.NewForConfigOrDie(admin), dynamic: dynamic.NewForConfigOrDie(admin), apps: versioned.NewForConfigOrDie(admin),
	}
	r.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(r.kube.Discovery()))
	if !installed[cluster] {
		r.install(config.Required)
		r.install(config.Optional)
		installed[cluster] = true
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// install applies the namespace, the RBAC and the CRDs. The Deployments could not run here.
func (r *rig) install(manifests func() ([]config.File, error)) {
	r.Helper()
	files, err := manifests()
	r.must(err)
	for _, f := range files {
		if f.Name < "400" || strings.Contains(f.Name, "app-k8s-io") {
			r.must(r.cluster.Apply(context.Background(), f.Data))
		}
	}
}

func (r *rig) namespace() string { return clustertest.Namespace(r.TB, r.cluster) }

// process is the controllers at work, and a record of what they did.
type process struct {
	probes, metrics string
	stop            func()

	mu       sync.Mutex
	log      bytes.Buffer
	requests []string
	// before, if set, sees each request before it is sent.
	before func(*http.Request)
	// loseReply makes the next patch of a ConfigMap commit, and then fail.
	loseReply atomic.Bool
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// sent returns the requests so far as "METHOD path", leaving out watches and Leases.
func (p *process) sent() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *process) intercept(before func(*http.Request)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before = before
}

type recorder struct {
	*process
	next http.RoundTripper
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.mu.Lock()
	if req.URL.Query().Get("watch") != "true" && !strings.Contains(req.URL.Path, "/namespaces/trimtab-system/leases") {
		r.requests = append(r.requests, req.Method+" "+req.URL.Path)
	}
	before := r.before
	r.mu.Unlock()
	if before != nil {
		before(req)
	}
	resp, err := r.next.RoundTrip(req)
	if err == nil && req.Method == http.MethodPatch && strings.Contains(req.URL.Path, "/configmaps/") && r.loseReply.Swap(false) {
		return nil, errors.Join(errors.New("the reply was lost"), resp.Body.Close())
	}
	return resp, err
}

// start runs both controllers until the test ends or the process is stopped.
func (r *rig) start(args ...string) *process {
	r.Helper()
	kubeconfig, err := r.cluster.ServiceAccountKubeconfig(r.Context(), "trimtab-system", "trimtab-controller")
	r.must(err)
	account, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	r.must(err)
	p := &process{}
	account.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{p, next} })

	options, flags := &sigapp.Options{}, flag.NewFlagSet("test", flag.ContinueOnError)
	options.AddFlags(flags)
	listening, done := make(chan sharedmain.Addresses, 1), make(chan error, 1)
	main := sharedmain.Process{
		Name: "trimtab-controller", Config: account, Log: p, Flags: flags,
		Args: append([]string{
			"--system-namespace=trimtab-system", "--probe-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--debug-address=0",
		}, args...),
		Listening: func(at sharedmain.Addresses) { listening <- at },
	}
	definitions := []controller.Definition{application.Controller, sigapp.Controller(options)}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- main.Run(ctx, definitions...) }()
	select {
	case at := <-listening:
		p.probes, p.metrics = at.Probes, at.Metrics
	case err := <-done:
		cancel()
		r.Fatalf("the process ended at once: %v", err)
	}
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.Errorf("the process failed: %v", err)
		}
	})
	r.Cleanup(func() {
		p.stop()
		if r.Failed() {
			r.Logf("the controller's log:\n%s", p.logged())
		}
	})
	clustertest.Eventually(r.TB, "the process to be ready", func() error {
		_, err := stack.Fetch(r.Context(), p.probes, "/readyz")
		return err
	})
	return p
}
