package children_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

func note(name, data string) manifest {
	return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {` + data + `}}`)
}

func TestAContestedFieldIsBackedOffAndReported(t *testing.T) {
	d := newDriver(t)
	cm := note("a", "key: ours")
	d.sync(cm)
	for range 20 {
		d.patchAs("rival", cm, `{"data":{"key":"theirs"}}`)
		d.Settle()
	}
	contested, ok := errors.AsType[*children.ContestedError](d.outcomes(children.Contested)[0].Err)
	if !ok || *contested != (children.ContestedError{Field: "data.key", Manager: "rival"}) {
		t.Errorf("got the error %+v", contested)
	}
	d.health("Contested")
	d.awaitEvent("Repaired", "data.key, changed by rival")
	d.Eventually("a repair once the other has stopped", func() bool { return d.here().get("a").Data["key"] == "ours" })
	writes, events := d.writesTo("a"), d.events("Contested", `"rival" keeps changing data.key`)
	if count := d.Count("trimtab.children.contested", "kind", "ConfigMap"); writes > 12 || len(events) != 1 || count != 1 {
		t.Errorf("got %d writes, %d Events and the count %d", writes, len(events), count)
	}

	// Neither a change of the desired object nor giving the field up has to wait.
	d.patchAs("rival", cm, `{"data":{"key":"theirs"}}`)
	d.sync(note("a", "key: ours, more: ours"))
	d.want(cm, `"more":"ours"`)
	d.patchAs("rival", cm, `{"data":{"key":"theirs"},"metadata":{"annotations":{"trimtab.dev/ignore-fields":"data.key"}}}`)
	d.health("Ready")
	d.want(cm, `"key":"theirs"`)
}

func TestIgnoredFieldsAreSetOnlyAtCreation(t *testing.T) {
	d := newDriver(t)
	web := func(replicas int, env string) manifest {
		return annotated(workload(fmt.Sprintf("replicas: %d, minReadySeconds: %[1]d,", replicas), "args: [a], env: [{name: A, value: "+env+"}]"),
			children.IgnoreFieldsAnnotation, "/spec/replicas, spec.template.spec.containers[name=main].image")
	}
	d.sync(children.IgnoreFields(web(2, "one"), "spec.minReadySeconds"))
	d.want(web(0, ""), `"replicas":2`, `"minReadySeconds":2`, `"image":"web:1"`)
	d.patchAs("updater", web(0, ""), `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"web:2"},
		{"op":"replace","path":"/spec/template/spec/containers/0/args","value":["b"]}, {"op":"remove","path":"/spec/minReadySeconds"}]`)
	d.sync(children.IgnoreFields(web(5, "two"), "spec.minReadySeconds"))
	d.want(web(0, ""), `"replicas":2`, `!"minReadySeconds"`, `"image":"web:2"`, `"args":["a"]`, `"value":"two"`)
	d.staysQuiet(web(0, ""))
}

func TestWellKnownFieldsAreLeftToOthers(t *testing.T) {
	const hook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME}, webhooks: [{
		name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: "%s", url: "https://127.0.0.1:1"}}]}`
	const inject, pem = `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"aW5qZWN0ZWQ="}]`, "LS0tLS1CRUdJTiBYLS0tLS0="
	for name, c := range map[string]struct{ manifest, patch, want string }{
		"aggregated rules": {
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}, rules: [],
				aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`,
			`{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`, `"pods"`,
		},
		"an empty caBundle":       {fmt.Sprintf(hook, ""), inject, "aW5qZWN0ZWQ="},
		"a placeholder caBundle":  {fmt.Sprintf(hook, "Cg=="), inject, "aW5qZWN0ZWQ="},
		"but not a real caBundle": {fmt.Sprintf(hook, pem), inject, pem},
		"an exported revision": {
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, uid: x, resourceVersion: "1", annotations: {deployment.kubernetes.io/revision: "7"}}}`,
			`{"metadata":{"annotations":{"deployment.kubernetes.io/revision":"1"}}}`, `revision":"1"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t)
			obj := parse(strings.Replace(c.manifest, "NAME", d.Namespace, 1))
			d.sync(obj)
			d.patchAs("other", obj, c.patch)
			d.settles()
			d.want(obj, c.want)
			d.sync(annotated(obj, "later", "change"))
			d.want(obj, c.want, `"later"`)
			d.staysQuiet(obj)
		})
	}
}

func TestReplicas(t *testing.T) {
	d := newDriver(t)
	web := workload("", "")
	autoscaler := parse(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaler},
		spec: {maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	scale := func() {
		d.patchAs("autoscaler", web, `{"spec":{"replicas":9}}`, "scale")
		d.settles()
	}
	d.sync(workload("replicas: 6,", ""))
	scale()
	d.want(web, `"replicas":6`)
	d.sync(web)
	d.sync(workload("", "args: [again]"))
	d.want(web, `"replicas":6`)

	d.sync(workload("replicas: 4,", ""), autoscaler)
	scale()
	d.sync(workload("replicas: 4,", "args: [changed]"), autoscaler)
	d.want(web, `"replicas":9`, `"changed"`)
	d.staysQuiet(web)
	// An autoscaler does nothing at zero.
	d.sync(workload("replicas: 0,", ""), autoscaler)
	d.want(web, `"replicas":0`)
	d.sync(workload("replicas: 4,", ""), autoscaler)
	d.want(web, `"replicas":4`)
	scale()
	d.sync(workload("replicas: 4,", ""))
	d.want(web, `"replicas":4`)
}

const exclusiveCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tunings.test.trimtab.dev},
  spec: {group: test.trimtab.dev, scope: Namespaced, names: {kind: Tuning, plural: tunings}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
      x-kubernetes-validations: [{rule: "!(has(self.disk) && has(self.bucket))", message: "disk and bucket exclude each other"}],
      properties: {disk: {type: string}, bucket: {type: string}, other: {type: string}, blank: {type: object, properties: {a: {type: string}}},
        nullable: {type: string, nullable: true}, values: {type: object, x-kubernetes-preserve-unknown-fields: true},
        list: {type: array, items: {type: object, properties: {a: {type: string}}}}}}}}}}]}}`

func (r *rig) tuning(spec string) manifest {
	if err := r.Cluster.Apply(r.t.Context(), []byte("---\n"+exclusiveCRD)); err != nil {
		r.t.Fatal(err)
	}
	return parse(`{apiVersion: test.trimtab.dev/v1, kind: Tuning, metadata: {name: t}, spec: {` + spec + `}}`)
}

func TestAnApplyThatOthersFieldsMakeInvalidConverges(t *testing.T) {
	const container = "/spec/template/spec/containers/0"
	d := newDriver(t)
	web := workload("", "")
	probed := func(spec string) manifest {
		return workload(spec, "readinessProbe: {httpGet: {port: 80}}, ports: [{name: http, containerPort: 80}], env: [{name: A, value: a}]")
	}
	d.sync(probed(""))
	d.patchAs("person", web, `[{"op":"add","path":"/spec/minReadySeconds","value":7},{"op":"add","path":"`+container+`/workingDir","value":"/theirs"}]`)
	d.sync(probed("strategy: {type: Recreate},"))
	d.want(web, `"strategy":{"type":"Recreate"}`, `"minReadySeconds":7`)
	d.awaitEvent("Repaired", "removed spec.strategy.rollingUpdate")

	for _, patch := range []string{
		`{"op":"replace","path":"` + container + `/readinessProbe","value":{"tcpSocket":{"port":81},"periodSeconds":3}}`,
		`{"op":"replace","path":"` + container + `/ports/0/containerPort","value":8080}`,
		`{"op":"replace","path":"` + container + `/env/0","value":{"name":"A","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}}`,
	} {
		d.patchAs("person", web, "["+patch+"]")
		d.settles()
		d.want(web, `"httpGet"`, `!tcpSocket`, `"periodSeconds":3`, `!8080`, `!valueFrom`, `"/theirs"`, `"minReadySeconds":7`)
	}
	d.staysQuiet(web)
	// What such a repair has set still goes when it is dropped.
	d.sync(web)
	d.want(web, `!httpGet`, `!Recreate`, `!"ports"`, `!"env"`, `"/theirs"`)

	tuning := d.tuning("disk: a")
	d.sync(tuning)
	d.patchAs("person", tuning, `{"spec":{"disk":null,"bucket":"b","other":"theirs"}}`)
	d.settles()
	d.want(tuning, `"spec":{"disk":"a","other":"theirs"}`)

	// What is invalid by itself removes nothing.
	d.list(d.tuning("disk: a, bucket: b"))
	if err := d.outcomes(children.Rejected)[0].Err; !apierrors.IsInvalid(err) || children.Classify(err) != children.Permanent {
		t.Errorf("got the error %v", err)
	}
	d.want(tuning, `"other":"theirs"`)
}

func TestWhatKubectlCreateAcceptsMeansTheSame(t *testing.T) {
	d := newDriver(t)
	repeated := func(last, more string) manifest {
		return workload("", `env: [{name: P, value: a}, {name: P, value: "$(P):`+last+`"}], `+more)
	}
	web := repeated("b", "workingDir: /a, ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]")
	d.sync(web)
	d.want(web, `"env":[{"name":"P","value":"a"},{"name":"P","value":"$(P):b"}]`, `"name":"http"`, `"name":"metrics"`)
	d.staysQuiet(web)
	d.patchAs("person", web, `[{"op":"replace","path":"/spec/template/spec/containers/0/env/1/value","value":"x"},{"op":"add","path":"/spec/paused","value":true}]`)
	d.settles()
	d.want(web, `"$(P):b"`, `"paused":true`)
	d.sync(repeated("c", ""))
	d.want(web, `"env":[{"name":"P","value":"a"},{"name":"P","value":"$(P):c"}]`, `!workingDir`, `!"ports"`, `"paused":true`)
	d.staysQuiet(web)
	d.sync(workload("", "env: [{name: P, value: only}]"))
	d.want(web, `"env":[{"name":"P","value":"only"}]`)

	blank := d.tuning("disk: null, blank: null, nullable: null, values: {dropped: null}, list: [{a: null}], other: x")
	d.sync(blank)
	d.want(blank, `"spec":{"list":[{}],"nullable":null,"other":"x","values":{"dropped":null}}`)
	d.staysQuiet(blank)
	d.sync(d.tuning("other: null, disk: a"))
	d.want(blank, `"spec":{"disk":"a"}`)
}

func TestOnlyAChangeOfTheDesiredObjectReplaces(t *testing.T) {
	t.Run("not a policy that calls something immutable", func(t *testing.T) {
		d := newDriver(t)
		cm := note("a", "key: one")
		d.sync(children.Replaceable(cm))
		uid := d.live(cm).GetUID()
		d.denyUpdates("configmaps", "data: field is immutable", func() error {
			_, err := d.client(cm).Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data":{"x":"y"}}`), metav1.PatchOptions{DryRun: []string{"All"}})
			return err
		})
		d.list(children.Replaceable(note("a", "key: two")))
		if err := d.outcomes(children.Rejected)[0].Err; children.Classify(err) != children.Retryable {
			t.Errorf("%v is not retryable", err)
		}
		d.wantUID(cm, uid)
	})
	t.Run("not another's change that cannot be undone", func(t *testing.T) {
		d := newDriver(t)
		cm := note("a", "key: one")
		d.sync(children.Replaceable(cm))
		uid := d.live(cm).GetUID()
		d.patchAs("person", cm, `{"immutable":true,"data":{"key":"theirs"}}`)
		d.outcomes(children.Immutable)
		d.list(children.Replaceable(annotated(cm, "later", "change")))
		d.outcomes(children.Immutable)
		d.wantUID(cm, uid)
	})
	t.Run("nor does such a change block later ones", func(t *testing.T) {
		d := newDriver(t)
		pod := func(image string) manifest {
			return parse(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulingGates: [{name: example.com/queue}],
				nodeSelector: {os: linux}, containers: [{name: main, image: ` + image + `}]}}`)
		}
		d.sync(children.Replaceable(pod("a")))
		uid := d.live(pod("a")).GetUID()
		d.patchAs("queue", pod("a"), `{"spec":{"nodeSelector":{"pool":"gpu"}}}`)
		d.sync(children.Replaceable(pod("b")))
		d.want(pod("a"), string(uid), `"pool":"gpu"`, `"image":"b"`)
	})
	t.Run("and a claim that another has grown stays grown", func(t *testing.T) {
		d := newDriver(t)
		class := parse(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ` + d.Namespace + `}, provisioner: example.com/none, allowVolumeExpansion: true}`)
		testkit.Must(d.client(class).Create(t.Context(), class, metav1.CreateOptions{}))(t)
		data := claim("data")
		data.Object["spec"].(map[string]any)["storageClassName"] = d.Namespace
		d.sync(data)
		d.patchAs("binder", data, `{"status":{"phase":"Bound","capacity":{"storage":"5Gi"}}}`, "status")
		d.Eventually("the server to know the class", func() bool {
			_, err := d.client(data).Patch(t.Context(), "data", types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"5Gi"}}}}`), metav1.PatchOptions{})
			return err == nil
		})
		d.sync(annotated(data, "later", "change"))
		d.want(data, `"later"`, `!1Gi`)
	})
	t.Run("and a StatefulSet keeps its pods", func(t *testing.T) {
		d := newDriver(t)
		d.needsCollector()
		set := func(size string) manifest {
			return parse(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {a: b}},
				template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}},
				volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}}}]}}`)
		}
		d.sync(children.Replaceable(set("1Gi")))
		old, dependent := d.live(set("1Gi")), configMap("pod")
		dependent.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(old, old.GroupVersionKind())}
		d.createMap(dependent)
		// The collector must know of the dependent, which it does once it has dealt with one that came later.
		stray := configMap("stray")
		stray.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "none", UID: "none"}}
		d.createMap(stray)
		d.here().await("pod")
		d.list(children.Replaceable(set("2Gi")))
		d.outcomes(children.Unchanged)
		d.saw(children.Replaced)
		d.want(old, "!"+string(old.GetUID()), `"2Gi"`)
		d.awaitEvent("Replaced", "StatefulSet")
		if refs := testkit.Must(d.Kube.CoreV1().ConfigMaps(d.Namespace).Get(t.Context(), "pod", metav1.GetOptions{}))(t).OwnerReferences; len(refs) > 0 {
			t.Errorf("the dependent has the owners %v", refs)
		}
	})
}
