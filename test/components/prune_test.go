package components

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestPruning(t *testing.T) {
	r := trusted(t)
	note := func(name string) string { return objects(name, configMap("name: "+name)) }
	r.apply(configMap("namespace: $NS, name: unrelated, labels: {app.oam.dev/name: shop, app.oam.dev/component: shop-a}"),
		application("shop", note("a"), note("b"), note("kept")))
	r.ready("app/shop")
	unrelated, b, kept := r.uid("configmap/unrelated"), r.uid("configmap/b"), r.uid("configmap/kept")
	r.patch("configmap/kept", `{"metadata": {"annotations": {"trimtab.dev/prune": "disabled"}}}`)

	faults := map[string]string{
		"DefinitionNotFound":     "{name: c, type: later}",
		"DuplicateName":          objects("c", configMap("name: a")),
		"ObjectExists":           note("unrelated"),
		"ObjectRejected":         objects("c", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, date: {}}"),
		"WaitingForDependencies": `{name: c, type: worker, dependsOn: [db], properties: {image: c}},` + objects("db", claim("1Gi", "ReadWriteOnce")),
	}
	for _, reason := range slices.Sorted(maps.Keys(faults)) {
		r.apply(application("shop", note("a"), faults[reason]))
		r.because("app/shop", reason)
		r.survives("configmap/b", b)
	}

	r.apply(application("shop", note("a")))
	r.ready("app/shop")
	r.gone("configmap/b")
	r.apply(application("shop"))
	r.gone("configmap/a")
	r.remove("app/shop")
	r.gone("app/shop")
	r.survives("configmap/unrelated", unrelated)
	r.survives("configmap/kept", kept)
}

func claim(size, mode string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: none, accessModes: [` + mode + `], resources: {requests: {storage: ` + size + `}}}}`
}

func TestAJobIsReplacedAndAClaimIsNot(t *testing.T) {
	r := trusted(t)
	shop := func(image, mode string) string {
		return application("shop", `{name: migrate, type: task, properties: {image: `+image+`}}`, objects("db", claim("1Gi", mode)))
	}
	r.apply(shop("one", "ReadWriteOnce"))
	data := r.uid("claim/data")
	r.uid("job/shop-migrate")
	r.apply(shop("two", "ReadWriteMany"))
	r.is("job/shop-migrate", "{.spec.template.spec.containers[0].image}", "two")
	if message := r.because("app/shop", "ObjectRejected"); !strings.Contains(message, "kubectl delete persistentvolumeclaim data") {
		t.Errorf("the message does not say how to replace the claim: %s", message)
	}
	r.survives("claim/data", data)
}

func TestDeletionWithoutTheAccount(t *testing.T) {
	r := trusted(t)
	r.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}")
	r.trust("$NS-far")
	r.apply(application("near", objects("a", configMap("name: near"))), application("far", objects("a", configMap("name: far, namespace: $NS-far"))))
	r.ready("app/near", "app/far")
	far := r.uid("configmap/$NS-far/far")
	r.remove("rolebinding/trust")
	r.remove("rolebinding/$NS-far/trust")
	r.because("app/far", "Forbidden")

	r.remove("app/near")
	r.remove("app/far")
	r.gone("app/near", "configmap/near")
	r.await("app/far", "{"+readyCondition+".message}", func(message string) bool { return strings.Contains(message, "trimtab.dev/orphan=unreachable") })
	r.patch("app/far", `{"metadata": {"annotations": {"trimtab.dev/orphan": "unreachable"}}}`)
	r.gone("app/far")
	r.survives("configmap/$NS-far/far", far)
}
