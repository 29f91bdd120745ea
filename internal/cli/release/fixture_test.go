package release

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var (
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	clusterRoles = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"}
	apiServices  = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	kindNames    = map[schema.GroupVersionResource]string{
		configMaps: "ConfigMap", secrets: "Secret", clusterRoles: "ClusterRole", apiServices: "APIService", applications: "Application",
	}
	install sync.Once
)

type fixture struct {
	*testing.T
	cluster   *localcluster.Cluster
	client    dynamic.Interface
	namespace string
}

func newFixture(t *testing.T) *fixture {
	return fixtureOn(t, clustertest.Shared(t, localcluster.Options{NoWorkloads: true}), &install)
}

func fixtureOn(t *testing.T, cluster *localcluster.Cluster, install *sync.Once) *fixture {
	f := &fixture{T: t, cluster: cluster}
	install.Do(func() {
		files, err := config.Optional()
		f.must(err)
		for _, file := range files {
			if file.Name == "optional/app-k8s-io-crd.yaml" {
				f.must(cluster.Apply(t.Context(), file.Data))
			}
		}
	})
	unlimited := cluster.Config()
	unlimited.QPS = -1
	client, err := dynamic.NewForConfig(unlimited)
	f.must(err)
	f.client, f.namespace = client, clustertest.Namespace(t, cluster)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// handle is an object that a test created.
type handle struct {
	f      *fixture
	client dynamic.ResourceInterface
	ref    metav1.OwnerReference
}

func (f *fixture) create(resource schema.GroupVersionResource, namespace, name, body string, owners ...handle) handle {
	f.Helper()
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	f.must(yaml.Unmarshal([]byte(body), &obj.Object))
	obj.SetGroupVersionKind(resource.GroupVersion().WithKind(kindNames[resource]))
	obj.SetName(name)
	for _, owner := range owners {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), owner.ref))
	}
	client := f.client.Resource(resource).Namespace(namespace)
	obj, err := client.Create(f.Context(), obj, metav1.CreateOptions{})
	f.must(err)
	return handle{f, client, metav1.OwnerReference{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Name: name, UID: obj.GetUID()}}
}

func (f *fixture) app(name string) handle {
	f.Helper()
	return f.create(applications, f.namespace, name, `spec: {addOwnerRef: true, componentKinds: [{group: "", kind: ConfigMap}]}`)
}

func (f *fixture) configMap(name string, owners ...handle) handle {
	f.Helper()
	return f.create(configMaps, f.namespace, name, "{}", owners...)
}

func (h handle) get() *unstructured.Unstructured {
	h.f.Helper()
	obj, err := h.client.Get(h.f.Context(), h.ref.Name, metav1.GetOptions{})
	h.f.must(err)
	return obj
}

// patch may be called off the test's goroutine.
func (h handle) patch(patch string, subresources ...string) {
	if _, err := h.client.Patch(h.f.Context(), h.ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...); err != nil {
		h.f.Error(err)
	}
}

func (h handle) setOwners(owners ...handle) {
	list := ""
	for _, o := range owners {
		list += fmt.Sprintf(`,{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q}`, o.ref.APIVersion, o.ref.Kind, o.ref.Name, o.ref.UID)
	}
	h.patch(`{"metadata":{"ownerReferences":[` + list[1:] + `]}}`)
}

func (h handle) delete() {
	h.f.Helper()
	h.f.must(h.client.Delete(h.f.Context(), h.ref.Name, metav1.DeleteOptions{}))
}

func (h handle) wantOwners(owners ...handle) {
	h.f.Helper()
	var want []metav1.OwnerReference
	for _, owner := range owners {
		want = append(want, owner.ref)
	}
	if diff := cmp.Diff(want, h.get().GetOwnerReferences()); diff != "" {
		h.f.Errorf("owners of %s (-want +got):\n%s", h.ref.Name, diff)
	}
}

func (h handle) adopts() bool {
	on, _, _ := unstructured.NestedBool(h.get().Object, "spec", "addOwnerRef")
	return on
}

func (h handle) awaitCollection() {
	h.f.Helper()
	clustertest.Eventually(h.f, h.ref.Name+" to be collected", func() error {
		_, err := h.client.Get(h.f.Context(), h.ref.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("it is not known to be gone"), err)
	})
}

// release runs as the administrator. before, if set, sees each request before it is sent.
func (f *fixture) release(opts Options, before func(*http.Request)) Report {
	f.Helper()
	config := f.cluster.Config()
	if before != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return spy{next, before} })
	}
	return f.releaseWith(config, opts)
}

func (f *fixture) releaseWith(config *rest.Config, opts Options) Report {
	f.Helper()
	opts.Namespace = f.namespace
	report, err := Run(f.Context(), config, opts)
	f.must(err)
	return report
}

type spy struct {
	next   http.RoundTripper
	before func(*http.Request)
}

func (s spy) RoundTrip(r *http.Request) (*http.Response, error) {
	s.before(r)
	return s.next.RoundTrip(r)
}
