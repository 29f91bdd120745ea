package componentkind

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Builtin returns the stable kinds that Kubernetes itself stores, for use without a cluster.
func Builtin() []Kind {
	var kinds []Kind
	for _, group := range slices.Sorted(maps.Keys(builtinKinds)) {
		add := func(names string, namespaced bool) {
			for name := range strings.FieldsSeq(names) {
				kind := schema.GroupKind{Group: group, Kind: name}
				plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
				kinds = append(kinds, Kind{kind, plural.Resource, namespaced})
			}
		}
		add(builtinKinds[group].namespaced, true)
		add(builtinKinds[group].cluster, false)
	}
	return kinds
}

var builtinKinds = map[string]struct{ namespaced, cluster string }{
	"": {
		namespaced: `ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController
			ResourceQuota Secret Service ServiceAccount`,
		cluster: "ComponentStatus Namespace Node PersistentVolume",
	},
	"admissionregistration.k8s.io": {cluster: `MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
		ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`},
	"apiextensions.k8s.io":         {cluster: "CustomResourceDefinition"},
	"apiregistration.k8s.io":       {cluster: "APIService"},
	"apps":                         {namespaced: "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	"autoscaling":                  {namespaced: "HorizontalPodAutoscaler"},
	"batch":                        {namespaced: "CronJob Job"},
	"certificates.k8s.io":          {cluster: "CertificateSigningRequest"},
	"coordination.k8s.io":          {namespaced: "Lease"},
	"discovery.k8s.io":             {namespaced: "EndpointSlice"},
	"events.k8s.io":                {namespaced: "Event"},
	"flowcontrol.apiserver.k8s.io": {cluster: "FlowSchema PriorityLevelConfiguration"},
	"networking.k8s.io":            {namespaced: "Ingress NetworkPolicy", cluster: "IPAddress IngressClass ServiceCIDR"},
	"node.k8s.io":                  {cluster: "RuntimeClass"},
	"policy":                       {namespaced: "PodDisruptionBudget"},
	"rbac.authorization.k8s.io":    {namespaced: "Role RoleBinding", cluster: "ClusterRole ClusterRoleBinding"},
	"resource.k8s.io":              {namespaced: "ResourceClaim ResourceClaimTemplate", cluster: "DeviceClass ResourceSlice"},
	"scheduling.k8s.io":            {cluster: "PriorityClass"},
	"storage.k8s.io":               {namespaced: "CSIStorageCapacity", cluster: "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"},
}
