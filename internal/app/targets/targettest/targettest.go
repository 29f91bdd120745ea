// Package targettest has the objects and options that the tables of Targets, Placements and RemoteResources share.
package targettest

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// Options run a table with the shipped CRDs and RBAC. The test's package must be three folders deep.
func Options(explore bool) rt.Options {
	const config = "../../../config/"
	return rt.Options{
		CRDs: rt.Objects{rt.Files(config+"300-crd-target.yaml", config+"300-crd-placement.yaml",
			config+"300-crd-remoteresource.yaml", config+"300-crd-applicationbinding.yaml")},
		OwnerPermissions: true,
		RBAC:             rt.Objects{rt.Files(config+"260-rbac-placement*.yaml", config+"210-rbac-process.yaml")},
		Explore:          explore, Namespace: "trimtab-system", ServiceAccount: "trimtab-system/trimtab-controller",
	}
}

// Object is one of Trimtab's kinds. metadata starts with the name, and both texts are YAML in flow style.
func Object(kind, metadata, rest string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {name: %s}, %s}`, kind, metadata, rest))
}

// Reports is an object whose Ready condition has a status and a reason, and whose status has further fields.
func Reports(kind, name, status, reason, rest string) runtime.Object {
	if reason != "" {
		reason = "reason: " + reason
	}
	return Object(kind, name, fmt.Sprintf(`status: {conditions: [{type: Ready, status: %q, %s}], %s}`, status, reason, rest))
}

// Target reads the Secret of its own name.
func Target(name string) runtime.Object {
	return Object("Target", name, "spec: {kubeconfigSecretRef: {name: "+name+"}}")
}

// Secret holds a kubeconfig.
func Secret(name string, kubeconfig []byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}, Data: map[string][]byte{"kubeconfig": kubeconfig}}
}

// Clusters is a Target and its Secret for each of a row's clusters.
func Clusters(names ...string) (objs rt.Objects) {
	for _, name := range names {
		objs = append(objs, Secret(name, rt.Kubeconfig(name)), Target(name))
	}
	return objs
}

// Outage breaks every request to a cluster until rt.Heal.
func Outage(cluster string) rt.Action {
	return rt.Fail(rt.Request{Cluster: cluster, Times: rt.Forever, Err: errors.New("the line is down")})
}

// Delivered is the metadata of an owner that has children in a cluster.
func Delivered(name, cluster string) string {
	return fmt.Sprintf(`%s, annotations: {children.trimtab.dev/other: '[{"set":"remote","cluster":%q}]'}`, name, cluster)
}
