package admin

import (
	"fmt"
	"strings"
)

// RouteCRD serves HTTPRoutes, without their schema.
const RouteCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: httproutes.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}},
  spec: {group: gateway.networking.k8s.io, scope: Namespaced, names: {plural: httproutes, kind: HTTPRoute},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// Namespace returns a manifest.
func Namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

// ConfigMap returns the manifest of an empty one.
func ConfigMap(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}"
}

// Trimtab returns the manifest of one of Trimtab's kinds. key is NAMESPACE/NAME.
func Trimtab(kind, key, spec string) string {
	namespace, name, _ := strings.Cut(key, "/")
	return fmt.Sprintf("{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}", kind, namespace, name, spec)
}

// Objects returns the component "objects", which makes the objects given.
func Objects(manifests ...string) string {
	return "{name: objects, type: k8s-objects, properties: {objects: [" + strings.Join(manifests, ",") + "]}}"
}

// Webservice returns the component "web", which has a Service.
func Webservice(image, traits string) string {
	return fmt.Sprintf("{name: web, type: webservice, properties: {image: %q, ports: [{port: 80, expose: true}]}, traits: [%s]}", image, traits)
}
