package components

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyWhatTheAccountMay(t *testing.T) {
	r := newRig(t)
	web := `{name: web, type: webservice, properties: {image: nginx, ports: [{port: 80, expose: true}]}}`
	r.apply(application("shop", web))
	message := r.because("app/shop", "Forbidden")
	r.absent("deployment/shop-web")
	r.fix(message)
	r.ready("app/shop")
	r.is("app/shop", "{.spec.serviceAccountName}", "shop-deployer")

	// The new account has the permissions for those objects, and no more.
	r.apply(application("shop", web, objects("more",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}`,
		configMap("name: far, namespace: $NS-far"),
	)))
	message = r.because("app/shop", "Forbidden")
	r.absent("role/reader")
	if strings.Contains(message, "deployments") || strings.Contains(message, "create serviceaccount") {
		t.Errorf("the message asks for what is there already: %s", message)
	}
	r.fix(message)
	r.ready("app/shop")
	r.uid("configmap/$NS-far/far")
}

func TestAnUnownedObjectElsewhereDoesNotShow(t *testing.T) {
	r := trusted(t)
	r.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}", configMap("name: taken, namespace: $NS-far"))
	var messages []string
	for _, name := range []string{"taken", "free"} {
		r.apply(application("probe", objects("a", configMap("namespace: $NS-far, name: "+name))))
		r.because("app/probe", "Forbidden")
		messages = append(messages, strings.ReplaceAll(r.await("app/probe", "{.status.members}{.status.conditions[*].message}", func(string) bool { return true }), name, "NAME"))
	}
	if messages[0] != messages[1] {
		t.Errorf("status tells an object that exists from one that does not:\n%s\n%s", messages[0], messages[1])
	}
}

func TestABindingWaitsForItsNamespace(t *testing.T) {
	r := newRig(t)
	r.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: default}]}`,
		trimtab("Application", "shop", "bindingsOnly: true, components: ["+objects("a", configMap("name: settings"))+"]"),
		trimtab("ApplicationBinding", "prod", "application: shop"))
	r.ready("binding/prod")
	old := r.uid("configmap/settings")
	r.patch("binding/prod", `{"spec": {"namespace": "$NS-far"}}`)
	r.because("binding/prod", "NamespaceNotFound")
	r.survives("configmap/settings", old)
	r.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}")
	r.ready("binding/prod")
	r.gone("configmap/settings")
	r.uid("configmap/$NS-far/settings")
	r.remove("binding/prod")
	r.gone("binding/prod", "configmap/$NS-far/settings")
}

func TestARefusedSecretIsNotQuoted(t *testing.T) {
	r := trusted(t)
	const value = "correct-horse-battery"
	r.apply(application("shop", objects("a",
		`{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: `+value+`}}`)))
	r.because("app/shop", "ObjectRejected")
	seen := r.await("app/shop", "{.status}", func(string) bool { return true })
	events, err := r.kube.CoreV1().Events(r.ns).List(r.Context(), metav1.ListOptions{})
	r.must(err)
	log, err := os.ReadFile(shared.Programs[0].LogPath)
	r.must(err)
	if seen += events.String() + string(log); strings.Contains(seen, value) {
		t.Errorf("the Secret's value shows in:\n%s", seen)
	}
}
