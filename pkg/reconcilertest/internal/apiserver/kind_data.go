package apiserver

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var dataPath = field.NewPath("data")

// checkData checks the keys of a ConfigMap or Secret, and returns the size of the values.
func checkData[V string | []byte](f *faults, path *field.Path, data map[string]V) (size int) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		f.check(path.Key(name), name, validation.IsConfigMapKey(name)...)
		size += len(data[name])
	}
	return size
}

func (f *faults) dataSize(size int) {
	if size > corev1.MaxSecretSize {
		f.add(field.TooLong(dataPath, "", corev1.MaxSecretSize))
	}
}

// frozen refuses a change to a field of an object that was marked immutable.
func (f *faults) frozen(name string, now, was any) {
	f.forbid(!equality.Semantic.DeepEqual(now, was), field.NewPath(name), "field is immutable when `immutable` is set")
}

func configMapRules(_ *Server, f *faults, c, old *corev1.ConfigMap) {
	f.dataSize(checkData(f, dataPath, c.Data) + checkData(f, field.NewPath("binaryData"), c.BinaryData))
	if old != nil && ptr.Deref(old.Immutable, false) {
		f.frozen("immutable", c.Immutable, old.Immutable)
		f.frozen("data", c.Data, old.Data)
		f.frozen("binaryData", c.BinaryData, old.BinaryData)
	}
}

func defaultSecret(s *corev1.Secret) {
	orDefault(&s.Type, corev1.SecretTypeOpaque)
	for name, value := range s.StringData {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[name] = []byte(value)
	}
	s.StringData = nil
}

var requiredSecretKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
}

func secretRules(_ *Server, f *faults, s, old *corev1.Secret) {
	f.dataSize(checkData(f, dataPath, s.Data))
	for _, name := range requiredSecretKeys[s.Type] {
		_, present := s.Data[name]
		f.require(present, dataPath.Key(name))
	}
	if old == nil {
		return
	}
	f.immutable(field.NewPath("type"), s.Type, old.Type)
	if ptr.Deref(old.Immutable, false) {
		f.frozen("immutable", s.Immutable, old.Immutable)
		f.frozen("data", s.Data, old.Data)
	}
}

func defaultClaim(c *corev1.PersistentVolumeClaim) {
	orPointer(&c.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	orDefault(&c.Status.Phase, corev1.ClaimPending)
}

func claimRules(_ *Server, f *faults, c, old *corev1.PersistentVolumeClaim) {
	defaultClaim(c) // again, since a create resets the status
	size, sizePath := c.Spec.Resources.Requests.Storage(), specPath.Child("resources", "requests", "storage")
	f.require(len(c.Spec.AccessModes) > 0, specPath.Child("accessModes"))
	f.require(size.Sign() > 0, sizePath)
	if old == nil {
		return
	}
	allowed := old.Spec
	orDefault(&allowed.VolumeName, c.Spec.VolumeName)
	orDefault(&allowed.StorageClassName, c.Spec.StorageClassName)
	if old.Status.Phase == corev1.ClaimBound {
		allowed.Resources.Requests, allowed.VolumeAttributesClassName = c.Spec.Resources.Requests, c.Spec.VolumeAttributesClassName
		f.forbid(size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0,
			sizePath, "field can not be less than status.capacity")
	}
	f.forbid(!equality.Semantic.DeepEqual(c.Spec, allowed), specPath,
		"spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
}
