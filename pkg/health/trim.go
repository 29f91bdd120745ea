package health

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Trim returns a copy with only what identity, labels, ownership and health
// need. It keeps by allow-list, so a cache of trimmed objects holds no data,
// annotation or managedFields. Trimming twice changes nothing, as a cache
// transform requires. [Of] gives the same Result for both, except that a
// trimmed custom resource has no grace period.
func Trim(obj *unstructured.Unstructured) *unstructured.Unstructured {
	keep, ok := builtinShapes[obj.GroupVersionKind().GroupKind().String()]
	if !ok {
		keep = commonShape
	}
	out, _ := keep(obj.Object).(map[string]any)
	return &unstructured.Unstructured{Object: out}
}

// TrimMetadata is Trim for an object from a metadata-only watch. The result
// shares its labels, finalizers and owner references with obj.
func TrimMetadata(obj *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: obj.TypeMeta, ObjectMeta: metav1.ObjectMeta{
		Name: obj.Name, Namespace: obj.Namespace, UID: obj.UID, ResourceVersion: obj.ResourceVersion,
		Generation: obj.Generation, DeletionTimestamp: obj.DeletionTimestamp,
		Labels: obj.Labels, Finalizers: obj.Finalizers, OwnerReferences: obj.OwnerReferences,
	}}
}

// MetadataOnly reports whether objects of a kind are ready by merely existing,
// so that a metadata-only watch and OfMetadata are enough.
func MetadataOnly(kind schema.GroupKind) bool {
	return slices.Contains(metadataOnly[kind.Group], kind.Kind)
}

var metadataOnly = map[string][]string{
	"":                             {"ConfigMap", "Endpoints", "LimitRange", "PodTemplate", "ResourceQuota", "Secret", "ServiceAccount"},
	"admissionregistration.k8s.io": {"MutatingWebhookConfiguration", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"},
	"apps":                         {"ControllerRevision"},
	"batch":                        {"CronJob"},
	"coordination.k8s.io":          {"Lease"},
	"discovery.k8s.io":             {"EndpointSlice"},
	"networking.k8s.io":            {"Ingress", "IngressClass", "NetworkPolicy"},
	"node.k8s.io":                  {"RuntimeClass"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass"},
}

var (
	str = scalar[string]

	metadataShape = object(fields{
		"name": str, "namespace": str, "uid": str, "resourceVersion": str, "generation": integer,
		"deletionTimestamp": str, "labels": stringMap, "finalizers": list(str),
		"ownerReferences": list(object(fields{
			"apiVersion": str, "kind": str, "name": str, "uid": str,
			"controller": scalar[bool], "blockOwnerDeletion": scalar[bool],
		})),
	})
	conditionShape  = object(fields{"type": str, "status": truth, "reason": prose, "message": prose, "observedGeneration": integer})
	containersShape = list(object(fields{
		"name":  str,
		"state": object(fields{"waiting": object(fields{"reason": prose, "message": prose})}),
	}))

	commonShape = shapeWith(nil, fields{})
	// builtinShapes adds the fields that the rules for each kind read.
	builtinShapes = map[string]shape{
		"Deployment.apps": shapeWith(integers("replicas", "progressDeadlineSeconds"),
			integers("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")),
		"ReplicaSet.apps": shapeWith(integers("replicas"),
			integers("replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas")),
		"StatefulSet.apps": shapeWith(
			fields{"replicas": integer, "updateStrategy": object(fields{"type": str, "rollingUpdate": object(integers("partition"))})},
			fields{
				"replicas": integer, "readyReplicas": integer, "currentReplicas": integer, "updatedReplicas": integer,
				"currentRevision": str, "updateRevision": str,
			}),
		"DaemonSet.apps": shapeWith(nil,
			integers("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady")),
		"Job.batch":             shapeWith(nil, fields{"startTime": str}),
		"Service":               shapeWith(fields{"type": str, "clusterIP": str}, fields{}),
		"PersistentVolumeClaim": shapeWith(nil, fields{"phase": str}),
		"Pod": shapeWith(nil, fields{
			"phase": str, "reason": prose, "message": prose,
			"containerStatuses": containersShape, "initContainerStatuses": containersShape,
		}),
	}
)

func shapeWith(spec, status fields) shape {
	status["observedGeneration"] = integer
	status["conditions"] = list(judgedCondition)
	return object(fields{"apiVersion": str, "kind": str, "metadata": metadataShape, "spec": object(spec), "status": object(status)})
}

func integers(names ...string) fields {
	out := fields{}
	for _, name := range names {
		out[name] = integer
	}
	return out
}

// judgedCondition keeps a condition only if some rule reads its type.
func judgedCondition(value any) any {
	c, _ := value.(map[string]any)
	switch text(c, "type") {
	case "Ready", "Reconciling", "Stalled", "Progressing", "Available", "ReplicaFailure", "PodScheduled",
		"Complete", "Failed", "FailureTarget", "Suspended", "NamesAccepted", "Established", "Succeeded", "Programmed":
		return conditionShape(c)
	}
	return nil
}
