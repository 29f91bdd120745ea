package components

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func chartOf(documents ...string) charttest.Chart {
	return charttest.Chart{Name: "c", Version: "1.0.0", Files: map[string]string{"templates/all.yaml": strings.Join(documents, "\n---\n")}}
}

// publish puts a chart in the ConfigMap of the definition "chart".
func (r *rig) publish(chart charttest.Chart) {
	r.Helper()
	r.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: chart}, binaryData: {c.tgz: `+base64.StdEncoding.EncodeToString(chart.Archive())+`}}`,
		trimtab("ComponentDefinition", "chart", "schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}"))
}

// hookJob fails while the value "failing" names it.
func hookJob(name, events string) string {
	return `apiVersion: batch/v1
kind: Job
metadata: {name: ` + name + `, annotations: {helm.sh/hook: "` + events + `"}}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {` + localcluster.FailAnnotation + `: "{{ eq (toString .Values.failing) "` + name + `" }}"}}
    spec: {restartPolicy: Never, containers: [{name: main, image: none}]}`
}

func (r *rig) secretsWith(selector string) []corev1.Secret {
	r.Helper()
	list, err := r.kube.CoreV1().Secrets(r.ns).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
	r.must(err)
	return list.Items
}

func (r *rig) mentions(text string, want string) {
	r.Helper()
	if !strings.Contains(text, r.expand(want)) {
		r.Errorf("got %q, want %q in it", text, want)
	}
}

func TestAChartsLife(t *testing.T) {
	r := trusted(t)
	r.publish(chartOf(
		`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ randAlphaNum 16 | quote }} } }`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {release: "{{ .Release.Revision }} {{ .Release.IsUpgrade }}"}}`,
		hookJob("migrate", "pre-install,pre-upgrade"), hookJob("seed", "post-install"), hookJob("undo", "pre-rollback"),
		hookJob("drain", "pre-delete"), hookJob("farewell", "post-delete"),
	))
	shop := func(failing string) string {
		return application("shop", `{name: db, type: chart, properties: {failing: `+failing+`}}`,
			`{name: web, type: k8s-objects, dependsOn: [db], properties: {objects: [`+configMap("name: web")+`]}}`)
	}
	r.apply(shop("seed"))
	r.mentions(r.because("app/shop", "HookFailed"), "post-install hook Job $NS/seed failed")
	r.absent("configmap/web")
	r.is("configmap/settings", "{.data.release}", "1 false")
	password := r.await("secret/login", "{.data.password}", func(string) bool { return true })

	r.apply(shop("none"))
	r.ready("app/shop")
	r.is("job/seed", "{.status.succeeded}", "1")
	seed := r.uid("job/seed")

	r.apply(shop("migrate"))
	r.mentions(r.because("app/shop", "HookFailed"), "pre-upgrade hook Job $NS/migrate failed")
	r.is("configmap/settings", "{.data.release}", "2 true")
	r.absent("job/undo")
	r.command("", "rollback", "shop", "--to", "2", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.ready("app/shop")
	r.is("job/undo", "{.status.succeeded}", "1")
	r.is("secret/login", "{.data.password}", password)
	r.survives("job/seed", seed)

	r.apply(shop("drain"))
	r.ready("app/shop")
	login := r.uid("secret/login")
	r.remove("app/shop")
	r.is("app/shop", "{"+readyCondition+".reason}", "HookFailed")
	r.survives("secret/login", login)
	state := r.secretsWith("releases.trimtab.dev/owner")[0].Name
	r.mentions(r.await("app/shop", "{"+readyCondition+".message}", func(string) bool { return true }), "delete secret "+state)
	r.remove("secret/" + state)
	r.gone("app/shop", "secret/login")
}

func TestDeleteHooksNeedNoChart(t *testing.T) {
	r := trusted(t)
	r.publish(chartOf(configMap("name: settings"), hookJob("setup", "pre-install"), hookJob("drain", "pre-delete"), hookJob("farewell", "post-delete")))
	r.apply(application("shop", `{name: db, type: chart}`))
	r.ready("app/shop")
	r.remove("configmap/chart")
	r.remove("app/shop")
	r.gone("app/shop", "configmap/settings", "job/setup")
	r.is("job/farewell", "{.status.succeeded}", "1")
	if left := r.secretsWith("releases.trimtab.dev/owner"); len(left) > 0 {
		t.Errorf("the release's state %s is left", left[0].Name)
	}
}

func TestAFailedInstallLeavesNothing(t *testing.T) {
	r := trusted(t)
	r.publish(chartOf(configMap("name: settings"), hookJob("setup", "pre-install")))
	r.apply(application("shop", `{name: db, type: chart, properties: {failing: setup}}`))
	r.because("app/shop", "HookFailed")
	r.absent("configmap/settings")
	r.remove("app/shop")
	r.gone("app/shop", "job/setup")
}

func TestHooksLeaveOthersObjectsAlone(t *testing.T) {
	r := trusted(t)
	r.publish(chartOf(configMap("name: settings"), hookJob("{{ .Release.Name }}-setup", "pre-install"), hookJob("wipe", "pre-delete"), hookJob("farewell", "post-delete")))
	r.apply(application("shop", `{name: db, type: chart}`))
	r.ready("app/shop")
	settings := r.uid("configmap/settings")

	r.apply(application("rival", `{name: db, type: chart}`))
	r.mentions(r.because("app/rival", "ObjectExists"), "ConfigMap $NS/settings")
	r.absent("job/rival-db-setup")
	r.remove("app/rival")
	r.gone("app/rival")

	r.apply(application("shop", `{name: renamed, type: chart}`))
	r.ready("app/shop")
	r.gone("job/shop-db-setup")
	r.absent("job/farewell")
	r.survives("configmap/settings", settings)
}

func TestAChartIsRestored(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]string{
		"owner first":         {"Application", "ConfigMap", "Secret"},
		"owner last":          {"Secret", "ConfigMap", "Application"},
		"without its Secrets": {"ConfigMap", "Application"},
	} {
		t.Run(name, func(t *testing.T) {
			r := trusted(t)
			r.publish(chartOf(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ randAlphaNum 16 | quote }} } }`,
				hookJob("setup", "pre-install,pre-upgrade")))
			r.apply(application("shop", `{name: db, type: chart}`))
			r.ready("app/shop")
			const count = `{.metadata.annotations.releases\.trimtab\.dev/count}`
			r.is("app/shop", count, "1 shop "+r.uid("app/shop"))
			password := r.await("secret/login", "{.data.password}", func(string) bool { return true })
			backup := r.backUp()
			r.empty()

			restore := func(wanted func(kind string) bool) {
				for _, obj := range backup {
					if wanted(obj.GetKind()) {
						r.restore(obj)
					}
				}
			}
			restore(func(kind string) bool { return kind != "Secret" && !slices.Contains(order, kind) })
			for i, next := range order {
				restore(func(kind string) bool { return kind == next })
				if done := order[:i+1]; len(done) == 2 && !slices.Contains(done, "Secret") {
					r.mentions(r.because("app/shop", "ReleaseNotRestored"), "annotate applications.trimtab.dev shop releases.trimtab.dev/count-")
					r.absent("secret/login")
					r.absent("job/setup")
				}
			}
			if !slices.Contains(order, "Secret") {
				r.patch("app/shop", `{"metadata": {"annotations": {"releases.trimtab.dev/count": null}}}`)
				r.ready("app/shop")
				r.is("job/setup", "{.status.succeeded}", "1")
				return
			}
			r.ready("app/shop")
			r.is("app/shop", count, "1 shop "+r.uid("app/shop"))
			r.is("secret/login", "{.data.password}", password)
			r.absent("job/setup")
		})
	}
}

func TestAChartReadsAsItsAccount(t *testing.T) {
	r := trusted(t)
	r.publish(chartOf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {
  found: "{{ dig "data" "v" "" (lookup "v1" "ConfigMap" (print .Release.Namespace "-far") "source") }}", given: "{{ .Values.given }}",
  api: "{{ .Capabilities.APIVersions.Has (print .Release.Namespace ".test/v1/Gadget") }}"}}`))
	given := func(value string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: given}, stringData: {key: ` + value + `}}`
	}
	r.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}",
		application("shop", `{name: db, type: chart, propertiesFrom: [{secretKeyRef: {name: given, key: key}, path: given}]}`))
	r.because("app/shop", "PropertiesNotFound")
	r.apply(given("one"))
	r.mentions(r.because("app/shop", "Forbidden"), "ConfigMap $NS-far/source")
	r.trust("$NS-far")
	const seen = "{.data.found} {.data.given} {.data.api}"
	r.is("configmap/seen", seen, " one false")
	r.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-far, name: source}, data: {v: here}}`)
	r.is("configmap/seen", seen, "here one false")
	r.apply(given("two"))
	r.is("configmap/seen", seen, "here two false")
	_, err := r.dynamic.Resource(crds).Patch(t.Context(), r.expand("gadgets.$NS.test"), types.ApplyYAMLPatchType, []byte(r.expand(gadgets("a"))), metav1.PatchOptions{FieldManager: "test"})
	r.must(err)
	r.is("configmap/seen", seen, "here two true")
}

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

const clusterAdmin = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: default}]}`

func gadgets(fields ...string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.test}
spec: {group: $NS.test, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {` + strings.Join(fields, ": {type: string}, ") + `: {type: string}}}}}]}`
}

func TestARevisionKeepsItsChartAndARollbackItsCRDs(t *testing.T) {
	r := newRig(t)
	r.apply(clusterAdmin)
	publish := func(text string, fields ...string) {
		chart := chartOf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {text: ` + text + `}}`)
		chart.Files["crds/gadgets.yaml"] = r.expand(gadgets(fields...))
		r.publish(chart)
	}
	publish("old", "a")
	r.apply(application("shop", `{name: db, type: chart}`), trimtab("ApplicationBinding", "prod", "application: shop"))
	r.ready("app/shop", "binding/prod")
	r.apply(trimtab("ApplicationBinding", "staging", "application: shop"))
	r.ready("binding/staging")
	r.command("", "promote", "--from", "staging", "--to", "prod", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.remove("binding/staging")
	r.ready("binding/prod")
	publish("new", "a", "b")
	r.is("configmap/shop-db", "{.data.text}", "new")
	r.remove("configmap/prod-db")
	r.is("configmap/prod-db", "{.data.text}", "old")

	r.command("", "rollback", "shop", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.is("configmap/shop-db", "{.data.text}", "old")
	r.remove("binding/prod")
	r.remove("app/shop")
	r.gone("app/shop", "binding/prod")
	crd, err := r.dynamic.Resource(crds).Get(t.Context(), r.expand("gadgets.$NS.test"), metav1.GetOptions{})
	r.must(err)
	r.mentions(fmt.Sprint(crd.Object["spec"]), "b:map[type:string]")
}

func TestAChartIsKeptForAsLongAsARevisionHasIt(t *testing.T) {
	r := trusted(t)
	publish := func(text string) {
		r.publish(chartOf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {text: ` + text + `}}`))
		r.is("configmap/shop-db", "{.data.text}", text)
	}
	copies := func(want int) {
		t.Helper()
		clustertest.Eventually(t, "the chart's copies", func() error {
			if got := len(r.secretsWith("charts.trimtab.dev/definition")); got != want {
				return fmt.Errorf("there are %d, want %d", got, want)
			}
			return nil
		})
	}
	shop := func(component string) string {
		return trimtab("Application", "shop", "revisionHistoryLimit: 1, components: ["+component+"]")
	}
	r.apply(shop(`{name: db, type: chart}`))
	publish("pinned")
	r.apply(trimtab("ApplicationBinding", "prod", "application: shop, revision: "+r.pins()[0]))
	r.ready("binding/prod")
	publish("trimmed")
	publish("previous")
	r.apply(shop(objects("other", configMap("name: other"))))
	r.ready("app/shop")
	clustertest.Eventually(t, "the second revision to be trimmed", func() error {
		if pins := r.pins(); len(pins) != 3 {
			return fmt.Errorf("the history is %v", pins)
		}
		return nil
	})
	copies(3)

	r.remove("configmap/chart")
	r.remove("definition/chart")
	r.gone("definition/chart")
	copies(2)
	r.remove("configmap/prod-db")
	r.is("configmap/prod-db", "{.data.text}", "pinned")

	r.remove("binding/prod")
	r.remove("app/shop")
	copies(0)
}

// installAsHelm makes what `helm install` would of a chart and its rendered manifest.
func (r *rig) installAsHelm(name string, chart charttest.Chart, values map[string]any, manifests map[string]string) {
	var all []string
	for key, manifest := range manifests {
		client, objectName := r.at(key)
		all = append(all, manifest)
		_, err := client.Patch(r.Context(), objectName, types.ApplyYAMLPatchType, []byte(manifest), metav1.PatchOptions{FieldManager: "helm"})
		r.must(err)
		r.patch(key, `{"metadata": {"annotations": {"meta.helm.sh/release-name": "`+name+`", "meta.helm.sh/release-namespace": "$NS"}}}`)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(chart.Archive()))
	r.must(err)
	var record bytes.Buffer
	zipper := gzip.NewWriter(&record)
	r.must(json.NewEncoder(zipper).Encode(map[string]any{
		"name": name, "version": 1, "info": map[string]any{"status": "deployed"}, "chart": loaded, "config": values, "manifest": strings.Join(all, "\n---\n"),
	}))
	r.must(zipper.Close())
	r.apply(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, stringData: {release: ` + base64.StdEncoding.EncodeToString(record.Bytes()) + `},
  metadata: {namespace: $NS, name: sh.helm.release.v1.` + name + `.v1, labels: {owner: helm, name: ` + name + `, version: "1"}}}`)
}

func TestAdoptingAHelmRelease(t *testing.T) {
	r := trusted(t)
	deployment := func(roll, env string) string {
		return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: notes}, spec: {selector: {matchLabels: {app: notes}}, template: {
  metadata: {labels: {app: notes}, annotations: {roll: ` + roll + `}}, spec: {containers: [{name: main, image: none, env: [` + env + `]}]}}}}`
	}
	login := func(generated, given string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {generated: ` + generated + `, given: ` + given + ` } }`
	}
	const debug = `{name: DEBUG, value: "1"}`
	chart := chartOf(deployment("{{ randAlpha 5 | quote }} ", "{{ if .Values.debug }}"+debug+"{{ end }}"), login("{{ randAlpha 12 }}", "{{ .Values.key }}"),
		configMap("name: taken"), hookJob("setup", "pre-install,post-install"))
	r.installAsHelm("notes", chart, map[string]any{"debug": true, "key": "hunter2"}, map[string]string{
		"deployment/notes": deployment("abcde", debug), "secret/login": login("byHelm", "hunter2"), "configmap/taken": configMap("name: taken"),
	})
	r.patch("configmap/taken", `{"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}`)
	const identity = "{.metadata.uid} {.spec.template} {.data}"
	before := map[string]string{}
	for _, key := range []string{"deployment/notes", "secret/login"} {
		before[key] = r.await(key, identity, func(string) bool { return true })
	}

	adopt := []string{"adopt", "--helm-release", "notes", "-n", r.ns, "--kubeconfig", kubeconfig}
	printed := r.command("", append(adopt, "--dry-run")...)
	if strings.Contains(printed, "hunter2") || len(r.secretsWith("owner=helm")) != 1 {
		t.Fatalf("a dry run has printed the password, or moved Helm's record:\n%s", printed)
	}
	r.apply(printed)
	r.because("app/notes", "PropertiesNotFound")
	r.command("y\n", adopt...)
	r.await("app/notes", "{"+readyCondition+".message}", func(got string) bool { return strings.Contains(got, "/taken") })
	r.is("configmap/taken", "{.metadata.labels}{.metadata.ownerReferences}", "")
	r.remove("configmap/taken")
	r.ready("app/notes")
	for key, want := range before {
		r.is(key, identity, want)
	}
	r.absent("job/setup")
	if len(r.secretsWith("owner=helm")) > 0 {
		t.Error("Helm still finds the release")
	}

	r.apply(strings.Replace(printed, "debug: true", "debug: false", 1))
	r.is("deployment/notes", "{.spec.template.spec.containers[0].env}", "")
}
