package apiserver

import (
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

var (
	namespaces = schema.GroupResource{Resource: "namespaces"}
	pods       = schema.GroupResource{Resource: "pods"}
	services   = schema.GroupResource{Resource: "services"}
	events     = schema.GroupResource{Resource: "events"}
	crds       = apiextensionsv1.Resource("customresourcedefinitions")
)

var unmodelledResources = []schema.GroupVersionResource{
	{Version: "v1", Resource: "bindings"},
	{Version: "v1", Resource: "componentstatuses"},
	{Group: "authentication.k8s.io", Version: "v1", Resource: "tokenreviews"},
	{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectrulesreviews"},
	{Group: "autoscaling", Version: "v1", Resource: "horizontalpodautoscalers"},
}

var unmodelledSubresources = map[schema.GroupResource][]string{
	pods:                          {"attach", "binding", "ephemeralcontainers", "eviction", "exec", "log", "portforward", "proxy", "resize"},
	services:                      {"proxy"},
	{Resource: "nodes"}:           {"proxy"},
	{Resource: "serviceaccounts"}: {"token"},
	{Group: "certificates.k8s.io", Resource: "certificatesigningrequests"}: {"approval"},
}

type builtinKind struct {
	kind       string
	traits     trait
	shortNames string
}

const workload = namespaced | hasStatus | hasGeneration

// builtinGroups is in the order of discovery, which decides what an ambiguous name such as "events" means.
var builtinGroups = []struct {
	group, version string
	kinds          []builtinKind
}{
	{"", "v1", []builtinKind{
		{"ConfigMap", namespaced, "cm"},
		{"Endpoints", namespaced | createOnUpdate, "ep"},
		{"Event", namespaced | createOnUpdate, "ev"},
		{"LimitRange", namespaced | createOnUpdate, "limits"},
		{"Namespace", hasStatus, "ns"},
		{"Node", hasStatus, "no"},
		{"PersistentVolumeClaim", namespaced | hasStatus | returnsDeleted, "pvc"},
		{"PersistentVolume", hasStatus | returnsDeleted, "pv"},
		{"Pod", workload | returnsDeleted, "po"},
		{"PodTemplate", namespaced | hasGeneration | returnsDeleted, ""},
		{"ReplicationController", workload | orphansByDefault, "rc"},
		{"ResourceQuota", namespaced | hasStatus | returnsDeleted, "quota"},
		{"Secret", namespaced, ""},
		{"ServiceAccount", namespaced | returnsDeleted, "sa"},
		{"Service", namespaced | hasStatus | createOnUpdate | returnsDeleted, "svc"},
	}},
	{"apiregistration.k8s.io", "v1", []builtinKind{{"APIService", hasStatus | alwaysEmpty, ""}}},
	{"apps", "v1", []builtinKind{
		{"ControllerRevision", namespaced, ""},
		{"DaemonSet", workload, "ds"},
		{"Deployment", workload, "deploy"},
		{"ReplicaSet", workload, "rs"},
		{"StatefulSet", workload, "sts"},
	}},
	{"events.k8s.io", "v1", []builtinKind{{"Event", namespaced | createOnUpdate, "ev"}}},
	{"authentication.k8s.io", "v1", []builtinKind{{"SelfSubjectReview", review, ""}}},
	{"authorization.k8s.io", "v1", []builtinKind{
		{"LocalSubjectAccessReview", review | namespaced, ""},
		{"SelfSubjectAccessReview", review, ""},
		{"SubjectAccessReview", review, ""},
	}},
	{"autoscaling", "v2", []builtinKind{{"HorizontalPodAutoscaler", namespaced | hasStatus, "hpa"}}},
	{"batch", "v1", []builtinKind{{"CronJob", workload, "cj"}, {"Job", workload | orphansByDefault, ""}}},
	{"certificates.k8s.io", "v1", []builtinKind{{"CertificateSigningRequest", hasStatus, "csr"}}},
	{"networking.k8s.io", "v1", []builtinKind{
		{"IngressClass", hasGeneration, ""},
		{"Ingress", workload, "ing"},
		{"IPAddress", 0, "ip"},
		{"NetworkPolicy", namespaced | hasGeneration, "netpol"},
		{"ServiceCIDR", hasStatus, ""},
	}},
	{"policy", "v1", []builtinKind{{"PodDisruptionBudget", workload | needsVersion, "pdb"}}},
	{"rbac.authorization.k8s.io", "v1", []builtinKind{
		{"ClusterRoleBinding", createOnUpdate, ""},
		{"ClusterRole", createOnUpdate, ""},
		{"RoleBinding", namespaced | createOnUpdate, ""},
		{"Role", namespaced | createOnUpdate, ""},
	}},
	{"storage.k8s.io", "v1", []builtinKind{
		{"CSIDriver", needsVersion | returnsDeleted, ""},
		{"CSINode", needsVersion | returnsDeleted, ""},
		{"CSIStorageCapacity", namespaced | needsVersion, ""},
		{"StorageClass", returnsDeleted, "sc"},
		{"VolumeAttachment", hasStatus | needsVersion | returnsDeleted, ""},
		{"VolumeAttributesClass", returnsDeleted, "vac"},
	}},
	{"admissionregistration.k8s.io", "v1", []builtinKind{
		{"MutatingAdmissionPolicy", hasGeneration | needsVersion, ""},
		{"MutatingAdmissionPolicyBinding", hasGeneration | needsVersion, ""},
		{"MutatingWebhookConfiguration", hasGeneration | needsVersion, ""},
		{"ValidatingAdmissionPolicy", hasStatus | hasGeneration | needsVersion, ""},
		{"ValidatingAdmissionPolicyBinding", hasGeneration | needsVersion, ""},
		{"ValidatingWebhookConfiguration", hasGeneration | needsVersion, ""},
	}},
	{"apiextensions.k8s.io", "v1", []builtinKind{{"CustomResourceDefinition", hasStatus | hasGeneration | needsVersion, "crd crds"}}},
	{"scheduling.k8s.io", "v1", []builtinKind{{"PriorityClass", hasGeneration, "pc"}}},
	{"coordination.k8s.io", "v1", []builtinKind{{"Lease", namespaced | createOnUpdate | needsVersion, ""}}},
	{"node.k8s.io", "v1", []builtinKind{{"RuntimeClass", createOnUpdate | needsVersion, ""}}},
	{"discovery.k8s.io", "v1", []builtinKind{{"EndpointSlice", namespaced | hasGeneration, ""}}},
	{"resource.k8s.io", "v1", []builtinKind{
		{"DeviceClass", hasGeneration | returnsDeleted, ""},
		{"ResourceClaim", namespaced | hasStatus | returnsDeleted, ""},
		{"ResourceClaimTemplate", namespaced | returnsDeleted, ""},
		{"ResourceSlice", hasGeneration | returnsDeleted, ""},
	}},
	{"flowcontrol.apiserver.k8s.io", "v1", []builtinKind{
		{"FlowSchema", hasStatus | hasGeneration, ""},
		{"PriorityLevelConfiguration", hasStatus | hasGeneration, ""},
	}},
}

// selectableFields gives the field selector labels of built-in kinds. Each is also the path of its field,
// unless selectedPaths has another.
var selectableFields = map[string]string{
	"Event": "involvedObject.kind involvedObject.namespace involvedObject.name involvedObject.uid involvedObject.apiVersion " +
		"involvedObject.resourceVersion involvedObject.fieldPath reason reportingComponent source type",
	"Pod": "spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName spec.hostNetwork " +
		"spec.host status.phase status.podIP status.podIPs status.nominatedNodeName",
	"CertificateSigningRequest": "spec.signerName",
	"Namespace":                 "status.phase",
	"Node":                      "spec.unschedulable",
	"Secret":                    "type",
	"Service":                   "spec.clusterIP spec.type",
	"Job":                       "status.successful",
	"ReplicationController":     "status.replicas",
	"ResourceSlice":             "spec.driver spec.nodeName spec.pool.name",
}

const selectableEventFields = "regarding.kind regarding.namespace regarding.name regarding.uid regarding.apiVersion " +
	"regarding.resourceVersion regarding.fieldPath reason reportingController type"

// selectedPaths gives the fields of the labels that are not their paths, and selectedZeros what an absent one reads as.
var (
	selectedPaths = map[string]string{"status.successful": "status.succeeded", "spec.host": "spec.nodeName", "source": "source.component"}
	selectedZeros = map[string]string{"spec.hostNetwork": "false", "spec.unschedulable": "false", "status.successful": "0", "status.replicas": "0"}
)

type builtinIndex struct {
	all        []*resource
	byResource map[schema.GroupVersionResource]*resource
	byKind     map[schema.GroupVersionKind]*resource
}

var builtins = sync.OnceValue(func() builtinIndex {
	index := builtinIndex{byResource: map[schema.GroupVersionResource]*resource{}, byKind: map[schema.GroupVersionKind]*resource{}}
	models := builtinModels()
	for _, g := range builtinGroups {
		for _, k := range g.kinds {
			r := newBuiltin(schema.GroupVersionKind{Group: g.group, Version: g.version, Kind: k.kind}, k)
			r.model = models[k.kind]
			if g.group == "events.k8s.io" {
				r.storage, r.selectable = index.byResource[events.WithVersion("v1")], strings.Fields(selectableEventFields)
			}
			index.all = append(index.all, r)
			index.byResource[r.GroupVersionResource], index.byKind[r.gvk()] = r, r
		}
	}
	return index
})

func newBuiltin(gvk schema.GroupVersionKind, k builtinKind) *resource {
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	r := &resource{
		GroupVersionResource: plural,
		kind:                 k.kind,
		listKind:             k.kind + "List",
		singular:             singular.Resource,
		shortNames:           strings.Fields(k.shortNames),
		traits:               k.traits,
		validName:            validation.NameIsDNSSubdomain,
		selectable:           strings.Fields(selectableFields[k.kind]),
	}
	r.storage = r
	if gvk.Group == crds.Group || gvk.Group == "admissionregistration.k8s.io" || gvk.Group == "apiregistration.k8s.io" {
		r.categories = []string{"api-extensions"}
	}
	switch k.kind {
	case "Namespace", "StatefulSet":
		r.validName = validation.NameIsDNSLabel
	case "Service":
		r.validName = validation.NameIsDNS1035Label
	case "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "Event", "CertificateSigningRequest", "IPAddress", "PodDisruptionBudget":
		r.validName = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	switch k.kind {
	case "Deployment", "ReplicaSet", "StatefulSet", "ReplicationController":
		r.scale = &scalePaths{spec: ".spec.replicas", status: ".status.replicas", selector: ".spec.selector"}
		r.categories = []string{"all"}
	case "Pod", "Service", "DaemonSet", "Job", "CronJob", "HorizontalPodAutoscaler":
		r.categories = []string{"all"}
	}
	return r
}

// newTyped returns an empty Go value of a built-in kind.
func newTyped(gvk schema.GroupVersionKind) (runtime.Object, error) {
	if gvk.Group == crds.Group && gvk.Kind == "CustomResourceDefinition" {
		return &apiextensionsv1.CustomResourceDefinition{}, nil
	}
	return clientscheme.Scheme.New(gvk)
}
