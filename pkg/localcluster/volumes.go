package localcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	defaultClass = "standard"
	driver       = "stand-in.trimtab.dev"

	// The annotations by which the volume binder, the scheduler and a provisioner hand a claim to each other.
	selectedNodeAnnotation  = "volume.kubernetes.io/selected-node"
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// A provisioner stands in for that of every StorageClass. Kubernetes' own binder decides which claims get a volume.
type provisioner struct {
	core    corev1client.CoreV1Interface
	classes storagev1client.StorageClassInterface
	pods    cache.Store
}

func (p provisioner) createDefaultClass(ctx context.Context) error {
	_, err := p.classes.Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: defaultClass, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: driver,
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the default StorageClass: %w", err)
	}
	return nil
}

// start runs the provisioner until ctx ends, and returns a function that queues the claims of a pod.
func (p provisioner) start(ctx context.Context, running *sync.WaitGroup) func(*corev1.Pod) {
	claims := newLoop[*corev1.PersistentVolumeClaim](p.core, "persistentvolumeclaims")
	claims.start(ctx, running, 1, p.provision)
	newLoop[*corev1.PersistentVolume](p.core, "persistentvolumes").start(ctx, running, 1, p.reclaim)
	return func(pod *corev1.Pod) {
		for _, name := range claimsOf(pod) {
			claims.queue.Add(pod.Namespace + "/" + name)
		}
	}
}

func claimsOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

func (p provisioner) hasConsumer(claim *corev1.PersistentVolumeClaim) bool {
	for _, obj := range p.pods.List() {
		if pod := obj.(*corev1.Pod); pod.Namespace == claim.Namespace && pod.Spec.NodeName != "" && slices.Contains(claimsOf(pod), claim.Name) {
			return true
		}
	}
	return false
}

func (p provisioner) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || claim.Spec.StorageClassName == nil {
		return nil
	}
	if claim.Annotations[provisionerAnnotation] == "" {
		if claim.Annotations[selectedNodeAnnotation] != "" || !p.hasConsumer(claim) {
			return nil
		}
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, selectedNodeAnnotation, nodeName)
		_, err := p.core.PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
	class, err := p.classes.Get(ctx, *claim.Spec.StorageClassName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	name := "pvc-" + string(claim.UID)
	_, err = p.core.PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *cmp.Or(class.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete)),
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// reclaim deletes a provisioned volume whose claim has gone, if its policy says so.
func (p provisioner) reclaim(ctx context.Context, volume *corev1.PersistentVolume) error {
	if volume.Annotations[provisionedByAnnotation] != driver || volume.Status.Phase != corev1.VolumeReleased ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || volume.DeletionTimestamp != nil {
		return nil
	}
	return p.core.PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &volume.ResourceVersion}})
}
