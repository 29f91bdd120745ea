package clusters_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/internal/cli"
)

func TestTargetAdd(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	here := filepath.Join(t.TempDir(), "kubeconfig")
	r.check(os.WriteFile(here, r.hub.Kubeconfig(), 0o600))
	add := func(wantCode int, wantText, name string, flags ...string) {
		t.Helper()
		var out strings.Builder
		args := append([]string{"target", "add", name, "-n", r.namespace, "--kubeconfig", here, "--remote-kubeconfig", running.Targets[0].KubeconfigPath}, flags...)
		if code := cli.Run(r.Context(), args, cli.Streams{Out: &out, Err: &out}); code != wantCode || !strings.Contains(out.String(), wantText) {
			t.Fatalf("%v exits with %d, want %d and %q:\n%s", flags, code, wantCode, wantText, &out)
		}
	}
	rbac := kubernetes.NewForConfigOrDie(r.east.Config()).RbacV1()
	granted := func() (roles []string) {
		bindings, err := rbac.RoleBindings(r.namespace).List(r.Context(), metav1.ListOptions{})
		r.check(err)
		for _, binding := range bindings.Items {
			roles = append(roles, binding.RoleRef.Name)
		}
		return roles
	}

	// Each of these is refused before anything is written.
	add(2, "--cluster-role", "new")
	add(2, `no ClusterRole "eidt"`, "new", "--cluster-role", "eidt")
	add(2, `"absent" not found`, "new", "--cluster-role", "edit", "--remote-namespace", r.namespace+",absent")
	add(2, "was not made by this command", "west", "--cluster-role", "edit", "--remote-namespace", r.namespace)
	r.hub.lacks("Secret/new")
	if roles := granted(); len(roles) > 0 {
		t.Fatalf("a refused command granted %v", roles)
	}

	add(0, "is Ready", "new", "--cluster-role", "edit", "--remote-namespace", r.namespace)
	r.hub.is("Target/new", "{.status.clusterID}", r.east.field("Namespace/kube-system", "{.metadata.uid}"))
	r.hub.apply(placementOf("new", "targetSelector: {matchLabels: {trimtab.dev/target: new}}"), boundShop("one", false), boundTo("new"))
	r.hub.ready("ApplicationBinding/prod")
	r.east.is("Deployment/prod-web", "{.spec.template.spec.containers[0].image}", "one")

	// Other permissions replace these, and leave alone what another Target or a person was granted.
	add(0, "is Ready", "second", "--cluster-role", "admin", "--remote-namespace", r.namespace)
	r.east.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: by-hand, namespace: $NS},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}`)
	add(0, "deleted RoleBinding", "new", "--cluster-role", "view", "--remote-namespace", r.namespace)
	if got, want := strings.Join(granted(), " "), "cluster-admin view admin"; got != want {
		t.Errorf("the bound roles are %q, want %q", got, want)
	}

	add(1, "not Ready", "third", "--cluster-role", "view", "--remote-namespace", r.namespace, "--server", r.east.Config().Host+"/absent", "--timeout", "2s")
}
