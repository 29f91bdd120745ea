package localcluster_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// A fixture is a namespace in a cluster.
type fixture struct {
	*localcluster.Cluster
	t    *testing.T
	ns   string
	kube kubernetes.Interface
}

func newFixture(t *testing.T, c *localcluster.Cluster) fixture {
	t.Helper()
	return fixture{Cluster: c, t: t, ns: clustertest.Namespace(t, c), kube: clientFor(t, c.Config())}
}

func sharedFixture(t *testing.T) fixture {
	t.Helper()
	return newFixture(t, clustertest.Shared(t, localcluster.Options{}))
}

// apply applies YAML in which $NS stands for the fixture's namespace.
func (f fixture) apply(manifest string) {
	f.t.Helper()
	must(f.t, f.Apply(f.t.Context(), []byte(strings.ReplaceAll(manifest, "$NS", f.ns))))
}

// await waits until the JSON at an API path, relative to the namespace, contains each text.
func (f fixture) await(groupVersion, path string, texts ...string) {
	f.t.Helper()
	clustertest.Eventually(f.t, path, func() error {
		body, _ := f.kube.Discovery().RESTClient().Get().AbsPath(groupVersion, "namespaces", f.ns, path).DoRaw(f.t.Context())
		for _, text := range texts {
			if !strings.Contains(string(body), text) {
				return fmt.Errorf("no %s in %s", text, body)
			}
		}
		return nil
	})
}

const gone = `"reason":"NotFound"`

func clientFor(t *testing.T, cfg *rest.Config) kubernetes.Interface {
	t.Helper()
	kube, err := kubernetes.NewForConfig(cfg)
	must(t, err)
	return kube
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, text)
	}
}

func TestKubeconfigIsTheAdministrators(t *testing.T) {
	f := sharedFixture(t)
	cfg, err := clientcmd.RESTConfigFromKubeConfig(f.Kubeconfig())
	must(t, err)
	kube := clientFor(t, cfg)
	_, err = kube.CoreV1().ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
	must(t, err)
	info, err := kube.Discovery().ServerVersion()
	must(t, err)
	if info.GitVersion != f.Version() || !strings.HasPrefix(f.Version(), "v1.") {
		t.Errorf("Version() = %q, and the server says %q", f.Version(), info.GitVersion)
	}
}

func TestAnonymousIsRefused(t *testing.T) {
	f := sharedFixture(t)
	_, err := clientFor(t, rest.AnonymousClientConfig(f.Config())).Discovery().ServerVersion()
	if !apierrors.IsUnauthorized(err) {
		t.Errorf("got %v, want Unauthorized", err)
	}
}

func TestServiceAccountHasOnlyItsRights(t *testing.T) {
	f := sharedFixture(t)
	f.apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: "123", namespace: $NS}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: writer, namespace: $NS}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: writer, namespace: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: writer}
subjects: [{kind: ServiceAccount, name: "123", namespace: $NS}]`)
	kubeconfig, err := f.ServiceAccountKubeconfig(t.Context(), f.ns, "123")
	must(t, err)
	loaded, err := clientcmd.NewClientConfigFromBytes(kubeconfig)
	must(t, err)
	if ns, _, _ := loaded.Namespace(); ns != f.ns {
		t.Errorf("context namespace = %q, want %q", ns, f.ns)
	}
	cfg, err := loaded.ClientConfig()
	must(t, err)
	configMaps := clientFor(t, cfg).CoreV1().ConfigMaps(f.ns)

	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "cm-"}}
	clustertest.Eventually(t, "the role to take effect", func() error {
		_, err := configMaps.Create(t.Context(), cm, metav1.CreateOptions{})
		return err
	})
	if _, err := configMaps.List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("list: got %v, want Forbidden", err)
	}
	cm.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "s", UID: "u", BlockOwnerDeletion: new(true)}}
	_, err = configMaps.Create(t.Context(), cm, metav1.CreateOptions{})
	wantError(t, err, "cannot set blockOwnerDeletion")

	_, err = f.ServiceAccountKubeconfig(t.Context(), f.ns, "absent")
	wantError(t, err, f.ns+"/absent")
}
