package components

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func dependent(dependency, component string) string {
	return "{dependsOn: [" + dependency + "], " + component[1:]
}

func worker(name, properties string) string {
	return "{name: " + name + ", type: worker, properties: {image: one, " + properties + "}}"
}

func TestDependentsWaitForAJobAndAController(t *testing.T) {
	r := trusted(t)
	r.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.order.example.com},
  spec: {group: order.example.com, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [{name: v1, served: true, storage: true,
  subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	r.apply(application("job", dependent("migrate", worker("web", "")), objects("migrate", `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
  spec: {template: {spec: {restartPolicy: Never, schedulingGates: [{name: example.com/never}], containers: [{name: c, image: one}]}}}}`)))
	r.is("job/migrate", "{.status.active}", "1")
	r.await("app/job", "{"+readyCondition+".message}", func(message string) bool { return strings.Contains(message, "Job is running") })
	r.absent("deployment/job-web")

	r.apply(application("shop", dependent("db", worker("web", "")), objects("db", "{apiVersion: order.example.com/v1, kind: Database, metadata: {name: db}}")))
	r.await("app/shop", "{"+readyCondition+".message}", func(message string) bool { return strings.Contains(message, "waiting for its controller") })
	r.absent("deployment/shop-web")
	_, err := r.dynamic.Resource(schema.GroupVersionResource{Group: "order.example.com", Version: "v1", Resource: "databases"}).Namespace(r.ns).
		Patch(t.Context(), "db", types.MergePatchType, []byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`), metav1.PatchOptions{}, "status")
	r.must(err)
	r.ready("app/shop")
}

func TestAClaimThatWaitsForItsConsumerBlocksNothing(t *testing.T) {
	r := trusted(t)
	r.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disks, volumeBindingMode: WaitForFirstConsumer}",
		application("shop", objects("disk", strings.Replace(claim("1Gi", "ReadWriteOnce"), "none", "$NS", 1)), dependent("disk", worker("web", ""))))
	r.ready("app/shop")
}

func TestRemovalRunsInReverse(t *testing.T) {
	for name, remove := range map[string]func(*rig){
		"prune":    func(r *rig) { r.apply(application("shop", objects("note", configMap("name: note")))) },
		"deletion": func(r *rig) { r.remove("app/shop") },
	} {
		t.Run(name, func(t *testing.T) {
			r := trusted(t)
			r.apply(application("shop", objects("operator", configMap("name: operator")),
				dependent("operator", objects("db", configMap("name: db, finalizers: [example.com/backup]")))))
			r.ready("app/shop")
			operator := r.uid("configmap/operator")
			remove(r)
			r.await("app/shop", "{"+readyCondition+".message}", func(message string) bool { return strings.Contains(message, "example.com/backup") })
			r.survives("configmap/operator", operator)
			r.patch("configmap/db", `{"metadata": {"finalizers": null}}`)
			r.gone("configmap/db", "configmap/operator")
		})
	}
}

func TestARenamedComponentServesUntilItsSuccessorIsHealthy(t *testing.T) {
	r := trusted(t)
	port := func(name string) string {
		return objects(name+"-port", "{apiVersion: v1, kind: Service, metadata: {name: "+name+"}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30018}]}}")
	}
	r.apply(application("shop", worker("old", ""), port("old")))
	r.ready("app/shop")
	deployment, service := r.uid("deployment/shop-old"), r.uid("service/old")
	r.apply(application("shop", worker("new", `annotations: {localcluster.trimtab.dev/fail: "true"}`), port("new")))
	r.is("deployment/shop-new", "{.status.unavailableReplicas}", "1")
	r.because("app/shop", "Moving")
	r.survives("deployment/shop-old", deployment)
	r.survives("service/old", service)

	r.apply(application("shop", worker("new", ""), port("new")))
	r.ready("app/shop")
	r.is("service/new", "{.spec.ports[0].nodePort}", "30018")
	r.gone("deployment/shop-old", "service/old")
}

func TestBindingsTakeOverFromTheApplication(t *testing.T) {
	r := trusted(t)
	components := "components: [" + objects("a", configMap("name: settings")) + "]"
	r.apply(trimtab("Application", "shop", components))
	r.ready("app/shop")
	settings := r.uid("configmap/settings")
	r.apply(trimtab("Application", "shop", "bindingsOnly: true, "+components), trimtab("ApplicationBinding", "prod", "application: shop"))
	r.await("app/shop", "{"+readyCondition+".message}", func(message string) bool {
		return strings.HasSuffix(message, "kubectl delete configmap settings -n "+r.ns)
	})
	r.survives("configmap/settings", settings)
	r.remove("configmap/settings")
	r.ready("binding/prod", "app/shop")
}

func TestAdoptingAWorkloadRestartsNoPod(t *testing.T) {
	r := trusted(t)
	deployment := func(name, metadata, image string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + ", " + metadata + "}, spec: {selector: {matchLabels: {app: " + name + "}}, " +
			"template: {metadata: {labels: {app: " + name + "}}, spec: {containers: [{name: main, image: " + image + "}]}}}}"
	}
	const podLabels, invited = "{.spec.template.metadata.labels}", "namespace: $NS, annotations: {trimtab.dev/adopt: shop}"
	r.apply(deployment("old", invited, "one"), deployment("selected", invited, "one"))
	shop := func(image string) string {
		return application("shop", objects("old", deployment("old", "", image)), objects("new", deployment("new", "", "one")), objects("selected", deployment("selected", "", "one")),
			objects("port", "{apiVersion: v1, kind: Service, spec: {selector: {app.oam.dev/component: shop-selected}, ports: [{port: 80}]}}"))
	}
	r.apply(shop("one"))
	r.ready("app/shop")
	r.is("deployment/old", podLabels+` {.metadata.annotations.deployment\.kubernetes\.io/revision}`, `{"app":"old"} 1`)
	for _, name := range []string{"new", "selected"} {
		r.is("deployment/"+name, podLabels, `{"app":"`+name+`","app.oam.dev/component":"shop-`+name+`","app.oam.dev/name":"shop"}`)
	}
	r.apply(shop("two"))
	r.is("deployment/old", podLabels+" {.spec.template.spec.containers[0].image}", `{"app":"old"} two`)
}
