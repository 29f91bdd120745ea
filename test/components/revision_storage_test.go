package components_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/test/components"
)

// olderRevision is shop-v1 as a backup would restore it, written without the code that reads it.
func olderRevision(r *rig, properties string) string {
	plain, err := yaml.YAMLToJSON([]byte(`{application: shop, revision: shop-v1, number: 1,
  spec: {serviceAccountName: default, components: [{name: web, type: k8s-objects, properties: ` + properties + `}]},
  definitions: {ComponentDefinition: {k8s-objects: {kind: ComponentDefinition, name: k8s-objects,
    template: 'output: {apiVersion: "v1", kind: "ConfigMap", data: text: "older release"}, parameter: objects: [...]'}}}}`))
	r.must(err)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(plain)
	r.must(errors.Join(err, w.Close()))
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {format: 1, gzip: %q}, metadata: {name: shop-v1,
  labels: {revisions.trimtab.dev/kind: Application, revisions.trimtab.dev/owner: shop, revisions.trimtab.dev/number: "1"}}}`,
		base64.StdEncoding.EncodeToString(packed.Bytes()))
}

func orphansAreAdopted(r *rig) {
	const only = "bindingsOnly: true"
	r.apply(page("plain"), shop("one", only))
	r.awaitStored("shop-v1")
	r.apply(shop("two", only))
	r.awaitStored("shop-v1", "shop-v2")
	r.awaitCollector()
	r.delete("Application", "shop", metav1.DeletePropagationOrphan)
	r.await("Application", "shop", "metadata", "absent")
	r.apply(shop("two", only))
	r.await("Application", "shop", "status.latestRevision", "shop-v2")
	r.await("StoredRevision", "shop-v1", "metadata.ownerReferences", r.field("Application", "shop", "metadata.uid"))
	r.awaitStored("shop-v1", "shop-v2")
	r.delete("Application", "shop", metav1.DeletePropagationBackground)
	r.awaitStored()
}

// awaitCollector returns once the garbage collector knows Trimtab's kinds.
func (r *rig) awaitCollector() {
	r.apply(object("Application", "canary", ""))
	r.delete("Application", "canary", metav1.DeletePropagationForeground)
	r.await("Application", "canary", "metadata", "absent")
}

func revisionsAreNotMembers(r *rig) {
	r.apply(page("plain"), shop("one"))
	r.awaitStored("shop-v1")
	r.apply(`{apiVersion: trimtab.dev/v1alpha1, kind: StoredRevision, metadata: {name: theirs}, revision: 1, data: {}}`,
		object("Application", "all", "kinds: [{group: trimtab.dev, kind: StoredRevision}], selector: {matchExpressions: [{key: absent, operator: DoesNotExist}]}"))
	r.await("Application", "all", "status.members", "theirs")
	r.await("Application", "all", "status.componentsReady", "1/1")
}

func anUncachedPinIsKept(r *rig) {
	const short = "revisionHistoryLimit: 1"
	edit := func(n int) {
		r.apply(shop(fmt.Sprint("n", n), short))
		r.await("Application", "shop", "status.currentRevision", fmt.Sprint("shop-v", n))
	}
	r.apply(page("plain"), `{apiVersion: trimtab.dev/v1alpha1, kind: StoredRevision, metadata: {name: shop-v9}, revision: 0, data: {}}`)
	edit(1)
	edit(2)
	release := components.Lag(r.T, "applicationbindings")
	r.apply(binding("prod", r.pin("shop-v1")))
	edit(3)
	edit(4)
	r.awaitStored("shop-v1", "shop-v3", "shop-v4")
	release()
	r.shows("prod", "plain n1")
	r.apply(binding("prod", r.pin("shop-v4")))
	r.awaitStored("shop-v3", "shop-v4")
	r.await("StoredRevision", "shop-v9", "metadata.name", "shop-v9")
}

func anUncachedUserHolds(r *rig) {
	// Admission, too, must know a definition that its cache does not.
	release := components.Lag(r.T, "componentdefinitions")
	r.apply(page("plain"))
	if _, err := r.try(shop("1")); err == nil || !strings.Contains(err.Error(), "must be string") {
		r.Errorf("a number for a string: got %v, want a refusal", err)
	}
	release()
	r.await("ComponentDefinition", "page", "status.latestVersion", "v1")

	release = components.Lag(r.T, "applications")
	r.apply(shop("one"))
	r.delete("ComponentDefinition", "page", metav1.DeletePropagationBackground)
	r.await("ComponentDefinition", "page", "status.conditions", "no longer used by Application shop")
	release()
	r.shows("shop", "plain one")
}

func aDefinitionIsHeld(r *rig) {
	r.apply(page("plain"))
	r.await("ComponentDefinition", "page", "status.latestPin", "v1-")
	pinned := "page@" + r.field("ComponentDefinition", "page", "status.latestPin")
	r.apply(app("shop", "page@v1", "{text: one}"))
	r.shows("shop", "plain one")
	r.apply(page("bold"))
	r.await("ComponentDefinition", "page", "status.latestVersion", "v2")
	r.apply(app("shop", "page@v1", "{text: again}"))
	if !slices.ContainsFunc(*r.warnings, func(w string) bool { return strings.Contains(w, "write "+pinned) }) {
		r.Errorf("the warnings were %q, want one with the pin to write", *r.warnings)
	}
	// A foreground delete collects whatever the definition owns at once.
	r.delete("ComponentDefinition", "page", metav1.DeletePropagationForeground)
	if !slices.ContainsFunc(*r.warnings, func(w string) bool { return strings.Contains(w, "no longer used by Application shop") }) {
		r.Errorf("the warnings were %q, want one that names the user", *r.warnings)
	}
	r.await("ComponentDefinition", "page", "metadata.finalizers", "[trimtab.dev/in-use]")
	r.await("ComponentDefinition", "page", "status.conditions", "InUse")
	r.apply(app("shop", pinned, "{text: two}"))
	r.shows("shop", "plain two")
	r.delete("Application", "shop", metav1.DeletePropagationBackground)
	r.await("ComponentDefinition", "page", "metadata", "absent")
	r.await("StoredRevision", "page-component-1", "metadata", "absent")
}

func admits(r *rig) {
	refused := func(text string, parts ...string) {
		r.Helper()
		if _, err := r.try(text); err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
			r.Errorf("got %v, want a refusal with %q", err, parts)
		}
	}
	refused(app("shop", "webservice", "{image: nginx, ports: [{port: http}]}"), `component "web"`, "ports[0].port", "int")
	refused(app("3d", "webservice", "{image: nginx, ports: [{port: 80, expose: true}]}"), `invalid name "3d-web" for a Service`, "instanceName")
	refused(definition("output: {"), "denied")

	r.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: chart}, binaryData: {web.tgz: %s}}`, base64.StdEncoding.EncodeToString(charttest.Web().Archive())),
		object("ComponentDefinition", "chart", "schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}"))
	refused(app("shop", "chart", "{replicas: many}"), `component "web"`, "replicas", "integer")
	r.await("ComponentDefinition", "chart", "status.conditions", "status:True")

	// The definition comes second, and shows the Application to be wrong.
	r.apply(shop("1"), page("plain"), strings.Replace(shop("1"), "{name: shop}", "{name: shop, labels: {a: b}}", 1))
	refused(shop("2"), "must be string")
	r.delete("Application", "shop", metav1.DeletePropagationBackground)
	r.await("Application", "shop", "metadata", "absent")

	// A server-side apply that empties a map leaves null in its place.
	r.apply(app("empty", "later", "{a: b}"), app("empty", "later", "{}"))
}

func namespacesCanBeDeleted(r *rig) {
	r.apply(page("plain"), shop("one"))
	r.apply(binding("prod", r.pin("shop-v1")))
	r.shows("prod", "plain one")
	r.in("").delete("Namespace", r.namespace, metav1.DeletePropagationBackground)
	r.await("ComponentDefinition", "page", "metadata", "absent")
	r.await("Application", "shop", "metadata", "absent")
}
