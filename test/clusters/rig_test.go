// Package clusters_test runs the bundled processes, under their shipped RBAC, against a hub and two more real control
// planes. All tests share the three. Each has a namespace of its own in all of them, and reaches the two through its
// own proxies, so it can break its line to a cluster without disturbing another test.
package clusters_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/jsonpath"

	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

var (
	running *stack.Stack
	fleet   = sync.OnceValue(func() (err error) {
		ctx := context.Background()
		if running, err = stack.Start(ctx, "", os.Stderr); err != nil {
			return err
		}
		if err = running.Install(ctx); err == nil {
			err = running.Run(ctx, bundle.Controller(), bundle.Webhook())
		}
		if err != nil {
			return err
		}
		return running.AddTargets(ctx, 2)
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		if err := running.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// rig is one test's view of the clusters.
type rig struct {
	testing.TB
	namespace       string
	hub, east, west *site
}

// site is a cluster, as its administrator sees it. Objects are named "KIND/NAME", in the rig's namespace.
type site struct {
	*localcluster.Cluster
	rig    *rig
	name   string
	client dynamic.Interface
	// line is the controller's way to a cluster other than the hub.
	line *proxy
}

// newRig returns once the Targets east and west are Ready. Each has the label region, with its name as the value.
func newRig(t testing.TB) *rig {
	t.Helper()
	if testing.Short() {
		t.Skip("needs real control planes")
	}
	if err := fleet(); err != nil {
		t.Fatal(err)
	}
	r := &rig{TB: t, namespace: clustertest.Namespace(t, running.Cluster)}
	open := func(name string, cluster *localcluster.Cluster) *site {
		client, err := dynamic.NewForConfig(cluster.Config())
		r.check(err)
		return &site{Cluster: cluster, rig: r, name: name, client: client}
	}
	r.hub, r.east, r.west = open("hub", running.Cluster), open("east", running.Targets[0].Cluster), open("west", running.Targets[1].Cluster)
	for _, s := range []*site{r.east, r.west} {
		s.line = newProxy(t, strings.TrimPrefix(s.Config().Host, "https://"))
		s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
		r.credentials(s.name, s.through(s.Kubeconfig()))
		r.hub.apply(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Target, metadata: {name: %[1]s, namespace: $NS, labels: {region: %[1]s}},
			spec: {kubeconfigSecretRef: {name: %[1]s}}}`, s.name))
	}
	r.hub.ready("Target/east", "Target/west")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the controller's log:\n%s", r.log())
		}
	})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// log returns the controller's lines about the rig's namespace.
func (r *rig) log() string {
	all, err := os.ReadFile(running.Programs[0].LogPath)
	r.check(err)
	var own strings.Builder
	for line := range strings.Lines(string(all)) {
		if strings.Contains(line, r.namespace) {
			own.WriteString(line)
		}
	}
	return own.String()
}

// credentials puts a kubeconfig in the Secret of a Target.
func (r *rig) credentials(target string, kubeconfig []byte) {
	r.Helper()
	r.hub.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: $NS}, data: {kubeconfig: %s}}`,
		target, base64.StdEncoding.EncodeToString(kubeconfig)))
}

// through returns a kubeconfig of the cluster that leads through its proxy.
func (s *site) through(kubeconfig []byte) []byte {
	return []byte(strings.ReplaceAll(string(kubeconfig), s.Config().Host, "https://"+s.line.address()))
}

// expand replaces $NS by the rig's namespace, and tabs, which YAML refuses, by spaces.
func (r *rig) expand(text string) string {
	return strings.NewReplacer("$NS", r.namespace, "\t", " ").Replace(text)
}

// apply takes YAML, in which a namespaced object should say "namespace: $NS".
func (s *site) apply(manifests ...string) {
	s.rig.Helper()
	for _, text := range manifests {
		s.rig.check(s.Apply(s.rig.Context(), []byte("---\n"+s.rig.expand(text))))
	}
}

// groups has the API version of each kind that is not Trimtab's.
var groups = map[string]string{
	"ConfigMap": "v1", "Namespace": "v1", "Pod": "v1", "Secret": "v1", "Service": "v1", "ServiceAccount": "v1", "PersistentVolumeClaim": "v1",
	"ResourceQuota": "v1", "Job": "batch/v1", "Deployment": "apps/v1", "ControllerRevision": "apps/v1", "HTTPRoute": "gateway.networking.k8s.io/v1",
}

// locate reads "KIND/NAME" or "KIND/NAMESPACE/NAME".
func (s *site) locate(object string) (dynamic.ResourceInterface, string) {
	kind, name, _ := strings.Cut(s.rig.expand(object), "/")
	version, ok := groups[kind]
	if !ok {
		version = "trimtab.dev/v1alpha1"
	}
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(version, kind))
	namespace := s.rig.namespace
	if other, rest, ok := strings.Cut(name, "/"); ok {
		namespace, name = other, rest
	} else if kind == "Namespace" {
		namespace = ""
	}
	return s.client.Resource(resource).Namespace(namespace), name
}

func (s *site) get(object string) (*unstructured.Unstructured, error) {
	client, name := s.locate(object)
	return client.Get(s.rig.Context(), name, metav1.GetOptions{})
}

// patch sends a JSON merge patch.
func (s *site) patch(object, patch string) {
	s.rig.Helper()
	client, name := s.locate(object)
	_, err := client.Patch(s.rig.Context(), name, types.MergePatchType, []byte(s.rig.expand(patch)), metav1.PatchOptions{})
	s.rig.check(err)
}

// remove does not wait.
func (s *site) remove(objects ...string) {
	s.rig.Helper()
	for _, object := range objects {
		client, name := s.locate(object)
		s.rig.check(client.Delete(s.rig.Context(), name, metav1.DeleteOptions{}))
	}
}

// read evaluates a JSONPath template, as kubectl does.
func (s *site) read(object, template string) (string, error) {
	obj, err := s.get(object)
	if err != nil {
		return "", err
	}
	path := jsonpath.New(object).AllowMissingKeys(true)
	if err := path.Parse(template); err != nil {
		return "", err
	}
	var text strings.Builder
	err = path.Execute(&text, obj.Object)
	return text.String(), err
}

// field is read for an object that must exist now.
func (s *site) field(object, template string) string {
	s.rig.Helper()
	text, err := s.read(object, template)
	s.rig.check(err)
	return text
}

// is checks a field now.
func (s *site) is(object, template, want string) {
	s.rig.Helper()
	if got := s.field(object, template); got != s.rig.expand(want) {
		s.rig.Errorf("%s of %s in %s: want %q, got %q", template, object, s.name, want, got)
	}
}

// await waits for a field to be as wanted.
func (s *site) await(object, template, want string) {
	s.rig.Helper()
	s.until(object, template, want, func(got, want string) bool { return got == want })
}

func (s *site) until(object, template, want string, holds func(got, want string) bool) {
	s.rig.Helper()
	clustertest.Eventually(s.rig.TB, fmt.Sprintf("%s of %s in %s to show %q", template, object, s.name, want), func() error {
		got, err := s.read(object, template)
		if err == nil && !holds(got, s.rig.expand(want)) {
			status, _ := s.read(object, "{.status}")
			err = fmt.Errorf("it is %q, and the status is %s", got, status)
		}
		return err
	})
}

const readyCondition = `{.status.conditions[?(@.type=="Ready")]['status','reason','message']}`

// says waits for "STATUS REASON MESSAGE" of the Ready condition to contain a text.
func (s *site) says(object, text string) {
	s.rig.Helper()
	s.until(object, readyCondition, text, strings.Contains)
}

// ready waits for each object to be Ready at its present generation.
func (s *site) ready(objects ...string) {
	s.rig.Helper()
	for _, object := range objects {
		generation := s.field(object, "{.metadata.generation}")
		s.await(object, `{.status.observedGeneration} {.status.conditions[?(@.type=="Ready")].status}`, generation+" True")
	}
}

// gone waits for each object not to exist.
func (s *site) gone(objects ...string) {
	s.rig.Helper()
	for _, object := range objects {
		clustertest.Eventually(s.rig.TB, object+" to be gone from "+s.name, func() error {
			status, err := s.read(object, "{.metadata.finalizers} {.status}")
			if apierrors.IsNotFound(err) {
				return nil
			}
			return errors.Join(err, fmt.Errorf("it has %s", status))
		})
	}
}

// lacks checks that an object does not exist now.
func (s *site) lacks(object string) {
	s.rig.Helper()
	if _, err := s.get(object); !apierrors.IsNotFound(err) {
		s.rig.Errorf("%s in %s: want none, got one or %v", object, s.name, err)
	}
}
