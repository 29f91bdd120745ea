package uninstall

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func described(t *testing.T, kind, body string) (p Plan) {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(body), &obj.Object); err != nil {
		t.Fatal(err)
	}
	new(Uninstaller).describe(&p, []owner{{Object: objectOf(kindOf("trimtab.dev/v1alpha1", kind, true), obj), whole: obj}})
	return p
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
