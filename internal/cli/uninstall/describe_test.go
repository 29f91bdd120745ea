package uninstall

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parsed(t *testing.T, kind, body string) owner {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(body), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return owner{Object: objectOf(kindOf("trimtab.dev/v1alpha1", kind, true), obj), whole: obj}
}

func described(t *testing.T, kind, body string) (p Plan) {
	t.Helper()
	new(Uninstaller).describe(&p, []owner{parsed(t, kind, body)})
	return p
}

func TestARevisionThatIsHeldBackIsSavedAsSuspended(t *testing.T) {
	var suspended []string
	for _, saved := range portable([]owner{
		parsed(t, "Application", "{metadata: {name: failed}, spec: {}, status: {rolledBack: {candidate: {name: failed-v2}}}}"),
		parsed(t, "Application", "{metadata: {name: prod}, spec: {}}"),
		parsed(t, "ApplicationBinding", "{metadata: {name: prod}, spec: {}}"),
		parsed(t, "ApplicationBinding", "{metadata: {name: prod, namespace: other}, spec: {}}"),
		parsed(t, "ApplicationDeployment", "{metadata: {name: a}, spec: {binding: prod}, status: {phase: Paused}}"),
		parsed(t, "ApplicationDeployment", "{metadata: {name: b}, spec: {application: prod}, status: {phase: Complete}}"),
	}) {
		if on, _, _ := unstructured.NestedBool(saved.Object, "spec", "suspend"); on {
			suspended = append(suspended, saved.GetNamespace()+"/"+saved.GetName())
		}
	}
	if diff := cmp.Diff([]string{"/failed", "/prod"}, suspended); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyARolloutThatIsUnderWayIsAProblem(t *testing.T) {
	const candidate = "candidate: {name: shop-v2, revision: shop-v2}, "
	for status, want := range map[string]struct{ problem, warning bool }{
		"":                               {},
		"phase: Complete":                {},
		"phase: Paused":                  {warning: true},
		candidate + "phase: RolledBack":  {warning: true},
		candidate + "phase: Paused":      {problem: true},
		candidate + "phase: RollingBack": {problem: true},
		"phase: Complete, borrowed: [{cluster: local, namespace: shop, name: web}]": {problem: true},
	} {
		p := described(t, "ApplicationDeployment", "status: {"+status+"}")
		if (len(p.Problems) > 0) != want.problem || (len(p.Warnings) > 0) != want.warning {
			t.Errorf("%s: got the problems %q and the warnings %q, want %+v", status, p.Problems, p.Warnings, want)
		}
	}
}

func TestHandoverCommands(t *testing.T) {
	p := described(t, "ApplicationBinding", `metadata: {namespace: shop, name: prod, uid: u, annotations: {children.trimtab.dev/binding: '[
		{"set": "s", "kinds": ["v1 Secret here"]},
		{"set": "s", "cluster": "west", "kinds": ["v1 Service a", "apps/v1 Deployment a", "v1 Namespace", "v1 $(not-a-kind) a"]},
		{"set": "s", "cluster": "east", "kinds": ["v1 Service b"]}]'}}`)
	got := map[string][]string{}
	for _, d := range p.Remote {
		for _, command := range d.Handover {
			command = strings.TrimSuffix(command, " -l owner.trimtab.dev/binding=u trimtab.dev/adopt=shop/prod")
			got[d.Target] = append(got[d.Target], strings.TrimPrefix(command, "kubectl annotate --overwrite "))
		}
	}
	if diff := cmp.Diff(map[string][]string{"east": {"service -n b"}, "west": {"namespace", "deployment.apps,service -n a"}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
