package components_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/components"
)

// In TestRevisions, what holds a cache back runs alone.
func TestRevisions(t *testing.T) {
	cluster := components.Cluster(t)
	run := func(t *testing.T, name string, parallel bool, test func(*rig)) {
		t.Run(name, func(t *testing.T) {
			if parallel {
				t.Parallel()
			}
			test(tenant(t, cluster))
		})
	}
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(*rig){
			"history and rollback":             historyAndRollback,
			"rollback past a lost definition":  rollbackPastALostDefinition,
			"rollback to an older built-in":    rollbackToAnOlderBuiltIn,
			"an apply undoes a rollback":       applyAfterRollback,
			"view reads no secret":             viewReadsNoSecret,
			"promote":                          promote,
			"commands lose no concurrent edit": commandsLoseNoConcurrentEdit,
			"orphaned revisions are adopted":   orphansAreAdopted,
			"revisions are not members":        revisionsAreNotMembers,
			"a definition is held":             aDefinitionIsHeld,
			"admission":                        admits,
			"a namespace can be deleted":       namespacesCanBeDeleted,
		} {
			run(t, name, true, test)
		}
	})
	run(t, "a pin that no cache shows", false, anUncachedPinIsKept)
	run(t, "a user that no cache shows", false, anUncachedUserHolds)
}

// rig is an administrator's view of one namespace, whose default ServiceAccount may write ConfigMaps.
type rig struct {
	*testing.T
	cluster               *localcluster.Cluster
	client                dynamic.Interface
	namespace, kubeconfig string
	warnings              *warnings
}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func tenant(t *testing.T, cluster *localcluster.Cluster) *rig {
	r := &rig{T: t, cluster: cluster, namespace: clustertest.Namespace(t, cluster), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), warnings: &warnings{}}
	admin := cluster.Config()
	admin.QPS, admin.WarningHandler = -1, r.warnings
	r.client = dynamic.NewForConfigOrDie(admin)
	r.must(os.WriteFile(r.kubeconfig, cluster.Kubeconfig(), 0o600))
	r.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deploy}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deploy},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deploy}, subjects: [{kind: ServiceAccount, name: default}]}`)
	return r
}

// in returns the same view of another namespace.
func (r *rig) in(namespace string) *rig {
	other := *r
	other.namespace = namespace
	return &other
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(what string, check func() error) {
	r.Helper()
	clustertest.Eventually(r.T, what, check)
}

var apiVersions = map[string]string{
	"ConfigMap": "v1", "Namespace": "v1", "ControllerRevision": "apps/v1", "Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
}

func (r *rig) resource(kind string) dynamic.ResourceInterface {
	typ := metav1.TypeMeta{APIVersion: "trimtab.dev/v1alpha1", Kind: kind}
	if version, ok := apiVersions[kind]; ok {
		typ.APIVersion = version
	}
	resource, _ := meta.UnsafeGuessKindToResource(typ.GroupVersionKind())
	return r.client.Resource(resource).Namespace(r.namespace)
}

func (r *rig) try(text string) (*unstructured.Unstructured, error) {
	r.Helper()
	obj := &unstructured.Unstructured{}
	r.must(yaml.Unmarshal([]byte(text), obj))
	return r.resource(obj.GetKind()).Apply(r.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "test", Force: true})
}

func (r *rig) apply(texts ...string) {
	r.Helper()
	for _, text := range texts {
		_, err := r.try(text)
		r.must(err)
	}
}

func (r *rig) delete(kind, name string, policy metav1.DeletionPropagation) {
	r.Helper()
	r.must(r.resource(kind).Delete(r.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}))
}

// field returns what a dotted path holds as text, or "absent" if there is no such object.
func (r *rig) field(kind, name, path string) string {
	r.Helper()
	obj, err := r.resource(kind).Get(r.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	r.must(err)
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return fmt.Sprint(value)
}

// await waits until a field's text contains want.
func (r *rig) await(kind, name, path, want string) {
	r.Helper()
	r.eventually(fmt.Sprintf("%s of %s %s to hold %q", path, kind, name, want), func() error {
		if got := r.field(kind, name, path); !strings.Contains(got, want) {
			return fmt.Errorf("it is %s, with the status %s", got, r.field(kind, name, "status"))
		}
		return nil
	})
}

func (r *rig) awaitStored(want ...string) {
	r.Helper()
	r.eventually(fmt.Sprint("the revisions to be ", want), func() error {
		list, err := r.resource("StoredRevision").List(r.Context(), metav1.ListOptions{LabelSelector: "revisions.trimtab.dev/kind=Application"})
		r.must(err)
		var got []string
		for _, item := range list.Items {
			got = append(got, item.GetName())
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}

// pin waits for a revision, and returns the field of a binding that pins it.
func (r *rig) pin(name string) string {
	r.Helper()
	r.await("StoredRevision", name, "metadata.name", name)
	stored, err := r.resource("StoredRevision").Get(r.Context(), name, metav1.GetOptions{})
	r.must(err)
	return "revision: " + revision.PinOf(stored)
}

func (r *rig) run(args string) (code int, output string) {
	var out strings.Builder
	code = cli.Run(r.Context(), append(strings.Fields(args), "--kubeconfig", r.kubeconfig, "-n", r.namespace), cli.Streams{Out: &out, Err: &out})
	return code, out.String()
}

// trimtab checks a command's exit code, and that its output holds each part, whatever the spacing.
func (r *rig) trimtab(args string, wantCode int, parts ...string) {
	r.Helper()
	code, output := r.run(args)
	words := strings.Join(strings.Fields(output), " ")
	if code != wantCode || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(words, part) }) {
		r.Fatalf("trimtab %s exited with %d:\n%s\nwant %d and %q", args, code, output, wantCode, parts)
	}
}

func object(kind, name, spec string) string {
	return fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}`, kind, name, spec)
}

// page makes a ConfigMap whose key "text" is the style, followed by the property text.
func page(style string) string {
	return definition(fmt.Sprintf("output: {\n\tapiVersion: \"v1\"\n\tkind: \"ConfigMap\"\n\tdata: text: \"%s \\(parameter.text)\"\n}\nparameter: text: string\n", style))
}

func definition(template string) string {
	return object("ComponentDefinition", "page", fmt.Sprintf("schematic: {cue: {template: %q}}", template))
}

func app(name, typ, properties string, more ...string) string {
	return object("Application", name, fmt.Sprintf("components: [{name: web, type: %q, properties: %s}], %s", typ, properties, strings.Join(more, ", ")))
}

func shop(text string, more ...string) string {
	return app("shop", "page", "{text: "+text+"}", more...)
}

func binding(name, more string) string {
	return object("ApplicationBinding", name, "application: shop, "+more)
}

// shows waits until an instance has made its ConfigMap with a text.
func (r *rig) shows(owner, text string) {
	r.Helper()
	r.await("ConfigMap", owner+"-web", "data.text", text)
}
