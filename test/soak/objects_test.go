//go:build linux

package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

type kind struct{ apiVersion, name, plural string }

var (
	namespaces   = kind{"v1", "Namespace", "namespaces"}
	accounts     = kind{"v1", "ServiceAccount", "serviceaccounts"}
	configMaps   = kind{"v1", "ConfigMap", "configmaps"}
	services     = kind{"v1", "Service", "services"}
	pods         = kind{"v1", "Pod", "pods"}
	deployments  = kind{"apps/v1", "Deployment", "deployments"}
	jobs         = kind{"batch/v1", "Job", "jobs"}
	revisions    = kind{"trimtab.dev/v1alpha1", "StoredRevision", "storedrevisions"}
	roleBindings = kind{"rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"}
	crds         = kind{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"}
	applications = kind{"trimtab.dev/v1alpha1", "Application", "applications"}
	bindings     = kind{"trimtab.dev/v1alpha1", "ApplicationBinding", "applicationbindings"}
	definitions  = kind{"trimtab.dev/v1alpha1", "ComponentDefinition", "componentdefinitions"}
	sigApps      = kind{"app.k8s.io/v1beta1", "Application", "applications"}
)

func (k kind) resource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(k.apiVersion, k.name).GroupVersion().WithResource(k.plural)
}

type ref struct {
	kind            kind
	namespace, name string
}

func (r ref) String() string {
	return r.kind.resource().GroupResource().String() + " " + r.namespace + "/" + r.name
}

const (
	tenantPrefix    = "tenant-"
	bystanderPrefix = "bystander-"
	// deletedNamespace is the namespace that gets deleted. It runs no Deployment's pods, whose grace period would block it.
	deletedNamespace = "tenant-2"

	queueKey = "yunikorn.apache.org/queue"
)

func tenant(i int) string { return fmt.Sprint(tenantPrefix, i%3) }

// A spec is what the test asks of one object.
type spec interface {
	// fields are its labels, and what follows its metadata, in YAML's flow style.
	fields() (labels, rest string)
}

type fixture string

func (f fixture) fields() (string, string) { return "", string(f) }

// app has the component base, web unless it is small, and perhaps extra.
type app struct {
	text, extra                     string
	replicas                        int
	expose, ordered, selects, small bool
}

func (a app) fields() (string, string) {
	after := func(name string) string { return when(a.ordered, "dependsOn: ["+name+"]") }
	web := fmt.Sprintf(`{name: web, type: webservice, properties: {image: web, ports: [{port: 80, expose: %t}]},
		traits: [{type: scaler, properties: {replicas: %d}}], %s},`, a.expose, a.replicas, after("base"))
	return "", fmt.Sprintf(`spec: {serviceAccountName: deployer, revisionHistoryLimit: 3, components: [
		{name: base, type: note, properties: {text: %s}}, %s %s], %s}`, a.text, when(!a.small, web),
		when(a.extra != "", fmt.Sprintf("{name: extra, type: note, properties: {text: %s}, %s}", a.extra, after("web"))),
		when(a.selects, "selector: {matchLabels: {group: red}}"))
}

// binding overrides the replicas unless its app is small, and with a text that of base.
type binding struct {
	application, namespace, text string
	replicas                     int
	small                        bool
}

func (b binding) fields() (string, string) {
	web := fmt.Sprintf("{component: web, traits: [{type: scaler, properties: {replicas: %d}}]},", b.replicas)
	return "", fmt.Sprintf(`spec: {application: %s, namespace: %s, overrides: [%s %s]}`,
		b.application, b.namespace, when(!b.small, web), when(b.text != "", "{component: base, properties: {text: "+b.text+"}}"))
}

// selector is an Application with no components.
type selector struct{ group string }

func (s selector) fields() (string, string) {
	return "", "spec: {selector: {matchLabels: {group: " + s.group + "}}}"
}

// sigApp is an app.k8s.io Application.
type sigApp struct {
	group  string
	adopts bool
}

func (s sigApp) fields() (string, string) {
	return "", fmt.Sprintf(`spec: {selector: {matchLabels: {group: %s}}, componentKinds: [{group: "", kind: ConfigMap}], addOwnerRef: %t}`, s.group, s.adopts)
}

// member is a ConfigMap for Applications to select. Only the group adoptable is ever adopted.
type member struct{ group, text string }

const adoptable = "adoptable"

func (m member) fields() (string, string) { return "group: " + m.group, "data: {text: " + m.text + "}" }

// pod has a legacy label, which the webhook or else the backfill copies to an annotation.
type pod struct{ queue string }

func (p pod) fields() (string, string) {
	return "queue: " + p.queue, "spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: main}]}"
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func manifest(at ref, s spec) []byte {
	labels, rest := s.fields()
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, %s}, %s}", at.kind.apiVersion, at.kind.name, at.name,
		when(labels != "", "labels: {"+labels+"}"), rest)
	return []byte(strings.Join(strings.Fields(text), " "))
}

// A slot is a name that the churn fills and empties.
type slot struct {
	ref
	draw func(dice) spec
	// A permanent one is edited, and never deleted.
	permanent bool
}

type dice struct{ *rand.Rand }

func (d dice) flip() bool    { return d.IntN(2) == 0 }
func (d dice) word() string  { return fmt.Sprint("w", d.IntN(1000)) }
func (d dice) group() string { return cmp.Or(when(d.flip(), "red"), "blue") }

func (d dice) replicas(namespace string) int {
	if namespace == deletedNamespace {
		return 0
	}
	return d.IntN(2)
}

// note is the definition that every app uses.
var note = ref{definitions, stack.Namespace, "note"}

// fixtures are in an order in which they can be created.
func fixtures() []slot {
	var all []slot
	add := func(k kind, namespace, name, rest string) {
		all = append(all, slot{ref{k, namespace, name}, func(dice) spec { return fixture(rest) }, true})
	}
	add(note.kind, note.namespace, note.name, fmt.Sprintf("spec: {schematic: {cue: {template: %q}}}",
		`parameter: {text: string}, output: {apiVersion: "v1", kind: "ConfigMap", data: text: parameter.text}`))
	for i := range 3 {
		subjects := "{kind: ServiceAccount, name: default, namespace: " + tenant(i) + "}"
		for j := range 3 {
			subjects += ", {kind: ServiceAccount, name: deployer, namespace: " + tenant(j) + "}"
		}
		add(namespaces, "", tenant(i), "")
		add(accounts, tenant(i), "deployer", "")
		add(roleBindings, tenant(i), "deployers", "roleRef: {kind: ClusterRole, name: edit}, subjects: ["+subjects+"]")
	}
	return all
}

// churned has each kind twice in each namespace, and the owners of the further anchors.
func churned() []slot {
	var all []slot
	for i := range 6 {
		home, first := tenant(i), i < 3
		add := func(k kind, prefix string, permanent bool, draw func(dice) spec) {
			all = append(all, slot{ref{k, home, fmt.Sprint(prefix, i)}, draw, permanent})
		}
		add(applications, "app-", i == 0, func(d dice) spec {
			return app{d.word(), when(d.flip(), d.word()), d.replicas(home), d.flip(), d.flip(), d.flip(), false}
		})
		add(bindings, "binding-", i == 0, func(d dice) spec {
			namespace := cmp.Or(when(i == 0, tenant(1)), tenant(d.IntN(3)))
			return binding{fmt.Sprint("app-", i), namespace, when(d.flip(), d.word()), d.replicas(namespace), false}
		})
		add(applications, "selector-", false, func(d dice) spec { return selector{d.group()} })
		add(configMaps, bystanderPrefix, first, func(d dice) spec { return member{cmp.Or(when(first, "red"), d.group()), d.word()} })
		add(configMaps, "adoptee-", false, func(d dice) spec { return member{cmp.Or(when(d.IntN(4) > 0, adoptable), "none"), d.word()} })
		add(pods, "pod-", false, func(dice) spec { return pod{fmt.Sprint("root.q", i)} })
		if first {
			// Whether its deletion took an adoptee along would depend on timing.
			add(sigApps, "adopter-", true, func(d dice) spec { return sigApp{adoptable, d.flip()} })
		} else {
			add(sigApps, "observer-", false, func(d dice) spec { return sigApp{d.group(), false} })
		}
	}
	for i := 6; i < 12; i++ {
		name := fmt.Sprint("app-", i)
		all = append(all, slot{ref{applications, tenant(i % 2), name}, func(d dice) spec {
			return app{text: d.word(), extra: when(d.flip(), d.word()), small: true}
		}, true}, slot{ref{bindings, tenant(i % 2), fmt.Sprint("binding-", i)}, func(d dice) spec {
			return binding{application: name, namespace: tenant(1 - i%2), text: when(d.flip(), d.word()), small: true}
		}, true})
	}
	return all
}
