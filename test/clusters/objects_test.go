package clusters_test

import "fmt"

const (
	onEast = "targetSelector: {matchLabels: {region: east}}"
	onWest = "targetSelector: {matchLabels: {region: west}}"
)

// placementOf groups the RemoteResources that have its name as their label group.
func placementOf(group, spec string) string {
	return fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Placement, metadata: {name: %[1]s, namespace: $NS},
		spec: {resourceSelector: {matchLabels: {group: %[1]s}}, %s}}`, group, spec)
}

func remoteOf(group, name, manifest, spec string) string {
	return fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: RemoteResource, metadata: {name: %s, namespace: $NS, labels: {group: %s}},
		spec: {manifest: %s, %s}}`, name, group, manifest, spec)
}

func configMapOf(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {value: %q}}`, name, value)
}

// noteOf is a RemoteResource for a ConfigMap of the same name.
func noteOf(group, name, value, spec string) string {
	return remoteOf(group, name, configMapOf(name, value), spec)
}
