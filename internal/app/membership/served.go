package membership

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// slimCRD drops the schemas, which are nearly all of a CRD.
func slimCRD(crd *unstructured.Unstructured) *unstructured.Unstructured {
	for _, v := range entries(crd, "spec", "versions") {
		delete(v, "schema")
		delete(v, "additionalPrinterColumns")
	}
	crd.SetAnnotations(nil)
	unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
	return crd
}

// readCRD returns the kind that a CRD serves. It prefers the stored version, which needs no conversion webhook.
func readCRD(crd *unstructured.Unstructured) (k Kind, served bool) {
	k.Group = text(crd, "spec", "group")
	k.Kind = text(crd, "spec", "names", "kind")
	k.Plural = text(crd, "spec", "names", "plural")
	k.Namespaced = text(crd, "spec", "scope") == "Namespaced"
	for _, v := range entries(crd, "spec", "versions") {
		name, _ := v["name"].(string)
		if v["served"] == true && v["storage"] == true {
			k.Version = name
			break
		}
		if v["served"] == true && (k.Version == "" || version.CompareKubeAwareVersionStrings(name, k.Version) > 0) {
			k.Version = name
		}
	}
	return k, k.Version != "" && condition(crd, "Established")["status"] == "True"
}

func slimAPIService(service *unstructured.Unstructured) *unstructured.Unstructured {
	service.SetAnnotations(nil)
	unstructured.RemoveNestedField(service.Object, "spec", "caBundle")
	return service
}

func readAPIService(service *unstructured.Unstructured) (gv schema.GroupVersion, external, available bool) {
	gv = schema.GroupVersion{Group: text(service, "spec", "group"), Version: text(service, "spec", "version")}
	return gv, text(service, "spec", "service", "name") != "", condition(service, "Available")["status"] == "True"
}

func text(obj *unstructured.Unstructured, path ...string) string {
	s, _, _ := unstructured.NestedString(obj.Object, path...)
	return s
}

// entries returns the objects of a list, not copied.
func entries(obj *unstructured.Unstructured, path ...string) []map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	list, _ := field.([]any)
	var found []map[string]any
	for _, item := range list {
		if entry, ok := item.(map[string]any); ok {
			found = append(found, entry)
		}
	}
	return found
}

// condition returns nil for an absent one.
func condition(obj *unstructured.Unstructured, name string) map[string]any {
	conditions := entries(obj, "status", "conditions")
	if i := slices.IndexFunc(conditions, func(c map[string]any) bool { return c["type"] == name }); i >= 0 {
		return conditions[i]
	}
	return nil
}
