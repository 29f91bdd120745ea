// Package operations tests what an operator does, on a real control plane: monitoring, granting rights and uninstalling.
// The tests share one installation, so they run one after another.
package operations

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"

	"github.com/trimtab-dev/trimtab/internal/cli/demo"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

var (
	shared *stack.Stack
	// usedBy is the tests that have run on shared. It is nil if that is of no further use.
	usedBy map[string]bool
)

func start() (err error) {
	ctx := context.Background()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			return err
		}
	}
	if shared, err = stack.Start(ctx, "", io.Discard); err != nil {
		return err
	}
	if err := shared.Install(ctx); err != nil {
		return err
	}
	if err := demo.Prepare(ctx, shared); err != nil {
		return err
	}
	return runPrograms(ctx)
}

func runPrograms(ctx context.Context) error {
	controller := bundle.Controller()
	controller.Args = []string{"--lease-duration=8s"}
	controller.Wrap = func(next http.RoundTripper) http.RoundTripper { return faulty{next} }
	if err := shared.Run(ctx, controller, bundle.Webhook()); err != nil {
		return err
	}
	return shared.StandIn(ctx)
}

// unplugged, while set, fails the controller's writes of revisions in the namespace faults.
var unplugged atomic.Bool

type faulty struct{ next http.RoundTripper }

func (f faulty) RoundTrip(req *http.Request) (*http.Response, error) {
	if unplugged.Load() && strings.HasSuffix(req.URL.Path, "/namespaces/faults/controllerrevisions") {
		return nil, errors.New("unplugged")
	}
	return f.next.RoundTrip(req)
}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// cluster is an administrator. It names an object as "RESOURCE[.GROUP] [NAMESPACE/]NAME".
type cluster struct {
	*testing.T
	stack   *stack.Stack
	kube    kubernetes.Interface
	dynamic dynamic.Interface
}

func home(t *testing.T) cluster {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	if usedBy == nil || usedBy[t.Name()] {
		if err := start(); err != nil {
			t.Fatal(err)
		}
		usedBy = map[string]bool{}
	}
	usedBy[t.Name()] = true
	return connect(t, shared)
}

func connect(t *testing.T, s *stack.Stack) cluster {
	config := s.Config()
	config.QPS = -1
	return cluster{t, s, kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)}
}

func (c cluster) step(name string, f func(c cluster)) {
	c.Helper()
	if !c.Run(name, func(t *testing.T) { f(connect(t, c.stack)) }) {
		c.FailNow()
	}
}

func (c cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c cluster) apply(manifests ...string) {
	c.Helper()
	c.must(c.stack.Apply(c.Context(), []byte(strings.Join(manifests, "\n---\n"))))
}

// mappers has one for each cluster, made once its CRDs are there.
var mappers = map[*stack.Stack]meta.RESTMapper{}

func (c cluster) resource(name string) dynamic.NamespaceableResourceInterface {
	c.Helper()
	if mappers[c.stack] == nil {
		groups, err := restmapper.GetAPIGroupResources(c.kube.Discovery())
		c.must(err)
		mappers[c.stack] = restmapper.NewDiscoveryRESTMapper(groups)
	}
	resource, err := mappers[c.stack].ResourceFor(schema.ParseGroupResource(name).WithVersion(""))
	c.must(err)
	return c.dynamic.Resource(resource)
}

func (c cluster) at(key string) (dynamic.ResourceInterface, string) {
	resource, name, _ := strings.Cut(key, " ")
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return c.resource(resource).Namespace(namespace), name
	}
	return c.resource(resource), name
}

func (c cluster) get(key string) (*unstructured.Unstructured, error) {
	client, name := c.at(key)
	return client.Get(c.Context(), name, metav1.GetOptions{})
}

func (c cluster) patch(key, patch string) {
	c.Helper()
	client, name := c.at(key)
	_, err := client.Patch(c.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.must(err)
}

func (c cluster) remove(key string) {
	c.Helper()
	client, name := c.at(key)
	c.must(client.Delete(c.Context(), name, metav1.DeleteOptions{}))
}

// read evaluates a JSONPath template. An object that does not exist reads as "absent".
func (c cluster) read(key, template string) string {
	c.Helper()
	obj, err := c.get(key)
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	c.must(err)
	var text strings.Builder
	path := jsonpath.New(key).AllowMissingKeys(true)
	c.must(errors.Join(path.Parse(template), path.Execute(&text, obj.Object)))
	return text.String()
}

func (c cluster) is(key, template, want string) {
	c.Helper()
	if got := c.read(key, template); got != want {
		c.Errorf("%s: %s is %q, want %q", key, template, got, want)
	}
}

// await waits for any one of the values.
func (c cluster) await(key, template string, want ...string) {
	c.Helper()
	clustertest.Eventually(c.T, key, func() error {
		if got := c.read(key, template); !slices.Contains(want, got) {
			return fmt.Errorf("%s is %q, want %q; the status is %s", template, got, want, c.read(key, "{.status}"))
		}
		return nil
	})
}

const readyCondition = `.status.conditions[?(@.type=="Ready")]`

func (c cluster) ready(keys ...string) {
	c.Helper()
	for _, key := range keys {
		c.await(key, "{.status.observedGeneration} {"+readyCondition+".status}", c.read(key, "{.metadata.generation} True"))
	}
}

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

func trimtab(kind, key, spec string) string {
	namespace, name, _ := strings.Cut(key, "/")
	return fmt.Sprintf("{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}", kind, namespace, name, spec)
}
