// Package deliverytest has what the tables of Applications and bindings share.
package deliverytest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// Options runs a table in a package under pkg/reconciler with the shipped CRDs and roles, less those that other
// controllers have to write anything. Templates are rendered in the process.
//
// Every fault schedule pays for each CRD, so it has only those that components need, and those of the files named.
func Options(crds ...string) rt.Options {
	const config = "../../../config/"
	var schemas rt.Objects
	for _, name := range slices.Concat(crds, []string{"300-crd-application.yaml", "300-crd-applicationbinding.yaml",
		"300-crd-applicationdeployment.yaml", "300-crd-storedrevision.yaml", "300-crd-componentdefinition.yaml", "300-crd-traitdefinition.yaml"}) {
		schemas = append(schemas, undescribed(config+name))
	}
	renderer := engine.New()
	return rt.Options{
		CRDs: schemas, OwnerPermissions: true,
		RBAC: rt.Objects{rt.Files(config+"210-rbac-process.yaml", config+"220-rbac-application*.yaml", config+"222-rbac-revisions.yaml",
			config+"223-rbac-components*.yaml", config+"260-rbac-placement*.yaml", config+"260-rbac-rollout.yaml")},
		ServiceAccount: "trimtab-system/trimtab-controller",
		Context:        func(ctx context.Context) context.Context { return sandbox.WithRenderer(ctx, renderer) },
	}
}

// undescribed is a CRD without its descriptions, which are most of its size.
func undescribed(path string) runtime.Object {
	crd := &unstructured.Unstructured{}
	if text, err := os.ReadFile(path); err != nil || yaml.Unmarshal(text, crd) != nil {
		// The table then says what is wrong with the file.
		return rt.Files(path)
	}
	var strip func(any)
	strip = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				strip(item)
			}
		case map[string]any:
			if _, prose := node["description"].(string); prose {
				delete(node, "description")
			}
			for _, value := range node {
				strip(value)
			}
		}
	}
	strip(crd.Object)
	return crd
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

// Permissions lets the [Account] do anything in a namespace, once it has the [Grant].
func Permissions(namespace string) runtime.Object {
	return Object("rbac.authorization.k8s.io/v1", "Role", "name: deployer, namespace: "+namespace,
		`rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, create, patch, delete]}]`)
}

// Grant binds the [Account] to its [Permissions].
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

// Given is the [Account] with its permissions in the namespace default, and the definition note.
func Given() rt.Objects {
	return rt.Objects{Account(), Permissions("default"), Grant("default"), Definition("note", NoteTemplate, "")}
}
