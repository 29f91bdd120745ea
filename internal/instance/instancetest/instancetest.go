// Package instancetest has what the tables of Applications and bindings share.
package instancetest

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// Options runs a table in a package under pkg/reconciler with the shipped CRDs and roles, less those that other
// controllers have to write anything. Templates are rendered in the process.
func Options() rt.Options {
	const config = "../../../config/"
	renderer := engine.New()
	return rt.Options{
		CRDs: rt.Objects{rt.Files(config+"300-crd-*.yaml", config+"optional/app-k8s-io-crd.yaml")},
		RBAC: rt.Objects{rt.Files(config+"210-rbac-process.yaml", config+"220-rbac-application*.yaml", config+"222-rbac-revisions.yaml",
			config+"223-rbac-components*.yaml", config+"260-rbac-placement*.yaml", config+"260-rbac-rollout.yaml")},
		ServiceAccount: "trimtab-system/trimtab-controller",
		Context:        func(ctx context.Context) context.Context { return sandbox.WithRenderer(ctx, renderer) },
	}
}

// Object is written in YAML's flow style.
func Object(apiVersion, kind, metadata, rest string) runtime.Object {
	return rt.YAML(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {%s}, %s}`, apiVersion, kind, metadata, rest))
}

// Trimtab is an object of one of Trimtab's kinds.
func Trimtab(kind, name, rest string) runtime.Object {
	return Object("trimtab.dev/v1alpha1", kind, "name: "+name, rest)
}

// Ready is an object whose Ready condition is True, or with a reason is False, and whose status has further fields.
func Ready(kind, name, reason, fields string) runtime.Object {
	state := `status: "True"`
	if reason != "" {
		state = `status: "False", reason: ` + reason
	}
	return Trimtab(kind, name, fmt.Sprintf(`status: {conditions: [{type: Ready, %s}], %s}`, state, fields))
}

// Definition is a ComponentDefinition with a CUE template, and further fields of its spec.
func Definition(name, template, spec string) runtime.Object {
	return Trimtab("ComponentDefinition", name, fmt.Sprintf("spec: {schematic: {cue: {template: %q}}, %s}", template, spec))
}

// NoteTemplate makes a ConfigMap that holds its parameter text. [Note] is that ConfigMap.
const NoteTemplate = `parameter: text: string
output: {apiVersion: "v1", kind: "ConfigMap", data: text: parameter.text}`

// Note is named as NAME or NAMESPACE/NAME. With no text it matches any.
func Note(key, text string) runtime.Object {
	metadata := "name: " + key
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		metadata = "namespace: " + namespace + ", name: " + name
	}
	if text != "" {
		text = "data: {text: " + text + "}"
	}
	return Object("v1", "ConfigMap", metadata, text)
}

// Account is the ServiceAccount deployer.
func Account() runtime.Object { return Object("v1", "ServiceAccount", "name: deployer", "") }

// Rights lets the [Account] do anything in a namespace, once it has the [Grant].
func Rights(namespace string) runtime.Object {
	return Object("rbac.authorization.k8s.io/v1", "Role", "name: deployer, namespace: "+namespace,
		`rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, create, patch, delete]}]`)
}

// Grant binds the [Account] to its [Rights].
func Grant(namespace string) runtime.Object {
	return Object("rbac.authorization.k8s.io/v1", "RoleBinding", "name: deployer, namespace: "+namespace,
		`roleRef: {kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, namespace: default, name: deployer}]`)
}

// Shop is an Application that acts as the [Account], with components and further fields of its spec.
func Shop(components, spec string) runtime.Object {
	return Trimtab("Application", "shop", "spec: {serviceAccountName: deployer, components: ["+components+"], "+spec+"}")
}

// Says is a component of the type note.
func Says(name, text string) string {
	return fmt.Sprintf("{name: %s, type: note, properties: {text: %s}}", name, text)
}

// Given is the [Account] with its rights in the namespace default, and the definition note.
func Given() rt.Objects {
	return rt.Objects{Account(), Rights("default"), Grant("default"), Definition("note", NoteTemplate, "")}
}
