package lint

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const (
	sig      = "apiVersion: app.k8s.io/v1beta1\nkind: Application\n"
	trimtab  = "apiVersion: trimtab.dev/v1alpha1\nkind: Application\n"
	shop     = "metadata: {name: shop, namespace: a, labels: {app: shop}}\nspec:\n"
	selector = "  selector: {matchLabels: {app: shop}}\n"
	services = "  componentKinds: [{group: '', kind: Service}]\n"
)

func member(apiVersion, kind, metadata string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: m, labels: {app: shop}, %s}}\n", apiVersion, kind, metadata)
}

func crd(group, kind, scope string) string {
	return fmt.Sprintf("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: %s, names: {kind: %s}, scope: %s}}\n",
		group, kind, scope)
}

func check(t *testing.T, text string) []Finding {
	t.Helper()
	documents, err := manifest.Parse("in.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	report, err := Check(t.Context(), documents, engine.New())
	if err != nil {
		t.Fatal(err)
	}
	return report.Findings
}

func TestCheck(t *testing.T) {
	for name, text := range map[string]string{
		"clean":         sig + shop + selector + services,
		"clean Trimtab": trimtab + shop + selector + "  kinds: [{kind: Service}, {group: example.com, kind: Widget}]",
		"as kubectl prints it": sig + "metadata: {name: shop, creationTimestamp: null, uid: u, managedFields: [{a: null}]}\nspec:\n" +
			selector + services + "status: {anything: null}",
		"another project's Application": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {project: null}",
		"old version":                   "apiVersion: app.k8s.io/v1alpha1 # want invalid-value\nkind: Application",
		"misspelled group":              "apiVersion: Trimtab.dev/v1alpha1 # want invalid-value\nkind: Application",
		"decorated kind":                "apiVersion: trimtab.dev/v1alpha1\nkind: \uff21pplication. # want invalid-value",
		"misspelled kind":               "apiVersion: app.k8s.io/v1beta1\nkind: Aplication # want invalid-value", //nolint:misspell // The slip is the input.
		"nothing at all":                "{apiVersion: trimtab.dev/v1alpha1, kind: Application} # want missing-field empty-selector",
		"empty selector":                sig + shop + services + "  selector: {matchLabels: {}} # want empty-selector",
		"no kinds":                      sig + shop + selector + "  componentKinds: [] # want missing-field",
		"selector emptied by a null": trimtab + shop + `
  selector: # want empty-selector
    matchLabels:
      app: # want null-value`,
		"labels straight under selector": trimtab + shop + `
  selector: # want empty-selector
    app: shop # want unknown-field`,
		"bad expressions": sig + shop + services + `
  selector:
    matchExpressions:
    - {key: a, operator: Exists}
    - {key: a, operator: In} # want invalid-value
    - {key: a, operator: Exists, values: [b]} # want invalid-value
    - {key: a, operator: Is, values: [b]} # want invalid-value
    - {key: a b, operator: In, values: [c d]} # want invalid-value invalid-value
    - {key: a} # want missing-field
    - # want null-value`,
		"fields": sig + `
metadata:
  name: Shop # want invalid-value
  lables: {} # want unknown-field
spec:
  icons: null # want unknown-field
  addOwnerRef: "true" # want invalid-value
  info: [{valueFrom: {serviceRef: {port: 80, prot: x}}}] # want unknown-field
  descriptor:
    version: 2.1 # want invalid-value
    type: a
    type: b # want duplicate-key
` + selector + services,
		"Trimtab's limits": trimtab + shop + `
  addOwnerRef: true # want unknown-field
  serviceAccountName: Admin # want invalid-value
  namespaces: [b, b] # want invalid-value
  kinds: [{group: apps/v1, kind: Deployment}] # want group-spelling
  selector:
    matchLabels:
      app.kubernetes.io/name: two words # want invalid-value`,
		"a CEL rule that uses a library of Kubernetes'": `apiVersion: trimtab.dev/v1alpha1
kind: ApplicationDeployment
metadata: {name: a}
spec:
  application: shop
  traffic:
    steps: [{weight: 50}, {weight: 20}] # want invalid-value`,
		"names that a kind does not allow": trimtab + `metadata: {name: 3d-scans-of-the-northern-warehouse}
spec:
  components:
  - {name: web, type: webservice, properties: {image: i, ports: [{port: 80, expose: true}]}} # want invalid-value
  - {name: history-of-all-orders, type: statefulset, properties: {image: i}} # want invalid-value
  - {name: db, type: statefulset, properties: {image: i}}
  - {name: export-of-all-orders, type: cron-task, properties: {image: i, schedule: "@daily"}}`,
		"variables": sig + `
metadata:
  name: $(name) # want unexpanded-variable
  namespace: "{{ .Release.Namespace }}" # want unexpanded-variable
  annotations: {run: echo $HOME}
spec:
  descriptor:
    version: v${TAG} # want unexpanded-variable
    notes: costs $5; run echo $HOME
  selector:
    matchLabels:
      app: $NAME-web # want unexpanded-variable
      $KEY: a # want unexpanded-variable
` + services,
		"kinds": sig + shop + selector + `
  addOwnerRef: true
  componentKinds:
  - {group: core, kind: Secret} # want group-spelling
  - {group: v1, kind: Job} # want group-spelling
  - {group: example.com/v1, kind: Widget} # want group-spelling
  - {group: example, kind: Widget} # want group-spelling
  - {group: apps, kind: Event} # want group-spelling
  - {group: apps, kind: deployments} # want kind-spelling
  - {group: apps, kind: Deploymnet} # want unknown-kind
  - {group: rbac, kind: ClusterRole} # want group-spelling cluster-scoped-owner
  - {group: "", kind: Namespace} # want cluster-scoped-owner
  - {group: example.com, kind: Tenant} # want cluster-scoped-owner
  - {group: example.com, kind: Site}
  - {group: other.example, kind: Node}
  - {kind: Service} # want missing-field
  - {group: null, kind: Service} # want null-value
  - Service # want invalid-value
` + crd("example.com", "Tenant", "Cluster") + crd("example.com", "Site", "Namespaced"),
		"cluster-scoped but not owned": sig + shop + selector + "  componentKinds: [{group: '', kind: Namespace}]",

		"matches":                   sig + shop + selector + services + member("v1", "Service", ""),
		"matches only itself":       sig + shop + services + "  selector: {matchLabels: {app: shop}} # want selector-matches-nothing\n" + member("v1", "Service", "namespace: b"),
		"matches in a further one":  trimtab + shop + selector + "  namespaces: [b]\n" + member("v1", "Service", "namespace: b"),
		"cluster scope asked for":   trimtab + shop + selector + "  clusterScoped: true\n" + member("v1", "Namespace", ""),
		"cluster scope not asked":   trimtab + shop + "  selector: {matchLabels: {app: shop}} # want selector-matches-nothing\n" + member("v1", "Namespace", ""),
		"narrowed on purpose":       trimtab + shop + selector + "  kinds: [{kind: Service}]\n" + member("v1", "Service", "") + member("v1", "Secret", ""),
		"excluded by an expression": trimtab + shop + "  selector: {matchExpressions: [{key: app, operator: DoesNotExist}]} # want selector-matches-nothing\n" + member("v1", "Service", ""),
		"kinds not listed": sig + shop + selector + "  componentKinds: [{group: core, kind: Service}] # want group-spelling kind-not-listed kind-not-listed\n" +
			member("v1", "Service", "") + member("v1", "Secret", "") + member("v1", "Secret", "") + member("example.com/v1", "Service", "") +
			member("v1", "Namespace", "") + member("v1", "Endpoints", "") + member("v1", "Pod", "ownerReferences: [{kind: Job, controller: true}]"),
	} {
		t.Run(name, func(t *testing.T) { checkMarked(t, text) })
	}
}

var marker = regexp.MustCompile(`# want (.*)`)

// A comment "# want CODE..." marks the findings of its line. No other line may have any.
func checkMarked(t *testing.T, text string) {
	t.Helper()
	var want, got []string
	for i, line := range strings.Split(text, "\n") {
		if m := marker.FindStringSubmatch(line); m != nil {
			for code := range strings.FieldsSeq(m[1]) {
				want = append(want, fmt.Sprint(i+1, " ", code))
			}
		}
	}
	findings := check(t, text)
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.Line, " ", f.Code))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("line and code (-want +got):\n%s\n%v", diff, findings)
	}
}

func TestMessagesSayWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		sig + shop + selector + services + "  version: v1":               "spec.version: unknown field, which the API server refuses or drops; move it under spec.descriptor",
		sig + shop + selector + services + "  addownerref: true":         "; write addOwnerRef",
		trimtab + shop + selector + "  namespaces: [B]":                  "spec.namespaces[0]: should match",
		trimtab + shop + "  selector: {matchLabels: {a.b/version: 1.0}}": `spec.selector.matchLabels["a.b/version"]: must be a string`,

		sig + shop + selector + "  addOwnerRef: true\n  componentKinds: [{group: core, kind: Secret}]": "deleting the Application deletes them",
	} {
		if got := check(t, text); len(got) != 1 || !strings.Contains(got[0].Message, want) {
			t.Errorf("got %v, want one finding that says %q", got, want)
		}
	}
}
