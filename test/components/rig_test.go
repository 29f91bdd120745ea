// Package components tests components, bindings, revisions, admission and their commands on a real control plane, with
// both bundled processes under their shipped roles.
package components

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/jsonpath"

	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

var (
	shared     *stack.Stack
	kubeconfig string
)

var start = sync.OnceValue(func() (err error) {
	ctx := context.Background()
	if shared, err = stack.Start(ctx, "", io.Discard); err != nil {
		return err
	}
	if err := shared.Install(ctx); err != nil {
		return err
	}
	err = shared.Apply(ctx, []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: trimtab-system, name: config-applications}, data: {chart-hosts: 127.0.0.1, render-cpu-time: 1s}}`))
	if err != nil {
		return err
	}
	controller, webhook := bundle.Controller(), bundle.Webhook()
	controller.Wrap, webhook.Wrap = withGates, withGates
	if err := shared.Run(ctx, controller, webhook); err != nil {
		return err
	}
	kubeconfig, err = shared.Publish()
	return err
})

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

// rig is an administrator in a namespace of one test's own, which $NS stands for in any text.
type rig struct {
	testing.TB
	ns      string
	kube    kubernetes.Interface
	dynamic dynamic.Interface
}

func newRig(t testing.TB) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return alone(t)
}

// alone is the rig of a test that disturbs the processes.
func alone(t testing.TB) *rig {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	r := &rig{TB: t}
	r.must(start())
	admin := shared.Config()
	admin.QPS = -1
	r.ns, r.kube, r.dynamic = clustertest.Namespace(t, shared.Cluster), kubernetes.NewForConfigOrDie(admin), dynamic.NewForConfigOrDie(admin)
	return r
}

// trusted is a rig whose account "default" may write anything in its namespace.
func trusted(t testing.TB) *rig {
	r := newRig(t)
	r.trust("$NS")
	return r
}

func (r *rig) trust(namespace string) {
	r.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: trust, namespace: ` + namespace + `},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: default}]}`)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) expand(text string) string { return strings.ReplaceAll(text, "$NS", r.ns) }

func (r *rig) apply(manifests ...string) {
	r.Helper()
	r.must(shared.Apply(r.Context(), []byte(r.expand(strings.Join(manifests, "\n---\n")))))
}

func trimtab(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {namespace: $NS, name: %s}, spec: {%s}}", kind, name, spec)
}

func application(name string, components ...string) string {
	return trimtab("Application", name, "components: ["+strings.Join(components, ",")+"]")
}

func definition(name, template string) string {
	return trimtab("ComponentDefinition", name, fmt.Sprintf("schematic: {cue: {template: %q}}", template))
}

// objects is a component that is the objects given.
func objects(name string, manifests ...string) string {
	return fmt.Sprintf("{name: %s, type: k8s-objects, properties: {objects: [%s]}}", name, strings.Join(manifests, ","))
}

func configMap(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}"
}

var resources = map[string]schema.GroupVersionResource{
	"app":         {Group: "trimtab.dev", Version: "v1alpha1", Resource: "applications"},
	"binding":     {Group: "trimtab.dev", Version: "v1alpha1", Resource: "applicationbindings"},
	"definition":  {Group: "trimtab.dev", Version: "v1alpha1", Resource: "componentdefinitions"},
	"trait":       {Group: "trimtab.dev", Version: "v1alpha1", Resource: "traitdefinitions"},
	"rollout":     {Group: "trimtab.dev", Version: "v1alpha1", Resource: "applicationdeployments"},
	"deployment":  {Group: "apps", Version: "v1", Resource: "deployments"},
	"job":         {Group: "batch", Version: "v1", Resource: "jobs"},
	"role":        {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"},
	"rolebinding": {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
	"configmap":   {Version: "v1", Resource: "configmaps"},
	"secret":      {Version: "v1", Resource: "secrets"},
	"service":     {Version: "v1", Resource: "services"},
	"account":     {Version: "v1", Resource: "serviceaccounts"},
	"claim":       {Version: "v1", Resource: "persistentvolumeclaims"},
}

// at finds an object that is named as KIND/NAME or KIND/NAMESPACE/NAME.
func (r *rig) at(key string) (client dynamic.ResourceInterface, name string) {
	parts, namespace := strings.Split(r.expand(key), "/"), r.ns
	if len(parts) == 3 {
		namespace = parts[1]
	}
	return r.dynamic.Resource(resources[parts[0]]).Namespace(namespace), parts[len(parts)-1]
}

func (r *rig) get(key string) (*unstructured.Unstructured, error) {
	client, name := r.at(key)
	return client.Get(r.Context(), name, metav1.GetOptions{})
}

func (r *rig) patch(key, patch string) {
	r.Helper()
	client, name := r.at(key)
	_, err := client.Patch(r.Context(), name, types.MergePatchType, []byte(r.expand(patch)), metav1.PatchOptions{})
	r.must(err)
}

func (r *rig) remove(key string) {
	r.Helper()
	client, name := r.at(key)
	r.must(client.Delete(r.Context(), name, metav1.DeleteOptions{}))
}

// read evaluates a JSONPath template. It has the object's status in its error if check refuses the result.
func (r *rig) read(key, template string, check func(string) bool) (string, error) {
	obj, err := r.get(key)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	path := jsonpath.New(key).AllowMissingKeys(true)
	if err = errors.Join(path.Parse(template), path.Execute(&text, obj.Object)); err == nil && !check(text.String()) {
		err = fmt.Errorf("%s is %q; the status is %v", template, &text, obj.Object["status"])
	}
	return text.String(), err
}

func (r *rig) await(key, template string, check func(string) bool) (text string) {
	r.Helper()
	clustertest.Eventually(r.TB, key, func() (err error) {
		text, err = r.read(key, template, check)
		return err
	})
	return text
}

func (r *rig) is(key, template, want string) {
	r.Helper()
	r.await(key, template, func(got string) bool { return got == r.expand(want) })
}

func (r *rig) uid(key string) string {
	r.Helper()
	return r.await(key, "{.metadata.uid}", func(string) bool { return true })
}

// survives checks at once that an object is the one that it was, and is not being deleted.
func (r *rig) survives(key, uid string) {
	r.Helper()
	_, err := r.read(key, "{.metadata.uid}{.metadata.deletionTimestamp}", func(got string) bool { return got == uid })
	r.must(err)
}

const readyCondition = `.status.conditions[?(@.type=="Ready")]`

// because waits for the reason of the present generation's Ready condition, and returns its message. No reason is True.
func (r *rig) because(key, reason string) string {
	r.Helper()
	state := "False " + reason
	if reason == "" {
		state = "True "
	}
	generation := r.await(key, "{.metadata.generation}", func(string) bool { return true })
	want := generation + " " + state + "|"
	got := r.await(key, fmt.Sprintf("{.status.observedGeneration} {%s.status} {%[1]s.reason}|{%[1]s.message}", readyCondition),
		func(got string) bool { return strings.HasPrefix(got, want) })
	return strings.TrimPrefix(got, want)
}

func (r *rig) ready(keys ...string) {
	r.Helper()
	for _, key := range keys {
		r.because(key, "")
	}
}

func (r *rig) gone(keys ...string) {
	r.Helper()
	for _, key := range keys {
		clustertest.Eventually(r.TB, key+" to go", func() error {
			if obj, err := r.get(key); !apierrors.IsNotFound(err) {
				return errors.Join(err, fmt.Errorf("it is %v", obj))
			}
			return nil
		})
	}
}

// absent does not wait.
func (r *rig) absent(key string) {
	r.Helper()
	if _, err := r.get(key); !apierrors.IsNotFound(err) {
		r.Fatalf("%s must not exist; error: %v", key, err)
	}
}

// command runs trimtab, and returns what it prints.
func (r *rig) command(stdin string, args ...string) string {
	r.Helper()
	var out, messages strings.Builder
	if code := cli.Run(r.Context(), args, cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &messages}); code != 0 {
		r.Fatalf("trimtab %v exits with %d: %s", args, code, &messages)
	}
	return out.String()
}
