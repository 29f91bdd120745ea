package inventory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// recordLabel has the controller's name.
const recordLabel = "inventory.trimtab.dev/controller"

// A record is a ControllerRevision, since the permission to write those gives away far less than that for ConfigMaps or
// Leases. Its data cannot change, so it has the inventory in an annotation.
var (
	recordKind     = appsv1.SchemeGroupVersion.WithKind("ControllerRevision")
	recordResource = kube.Resource{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("controllerrevisions"), Namespaced: true}
)

// Store keeps the inventories of one controller. One that lacks the permissions for records keeps only annotations.
type Store struct {
	Scope *host.Scope
	// Key names the annotation and the finalizer.
	Key string
	// Narrow is set in a process that may watch only namespace by namespace.
	Narrow bool
	// Finalizes reports whether a set wants the finalizer on every owner.
	Finalizes func(set string) bool

	probes client.Probes
	// inUse is set once any owner is known to have an inventory. Until then records are not watched.
	inUse atomic.Bool
	// caches maps the watched namespace to its *caches.Cache, and readOnly has each refusal.
	caches, readOnly sync.Map
	warning          sync.Once
}

// refusal is a write that a namespace has refused. A quota refuses only creates, and existing records are still kept up.
type refusal struct {
	namespace string
	create    bool
}

// record is what is known of an owner's record.
type record struct {
	text string
	// version is empty if there is no record.
	version string
	// read is false if records were not being watched, and readOnly is set if none can be written.
	read, readOnly bool
}

// Observe notes an owner that some replica has given an inventory.
func (s *Store) Observe(owner metav1.Object) {
	if !s.inUse.Load() && owner.GetAnnotations()[s.Key] != "" {
		s.inUse.Store(true)
	}
}

func (s *Store) namespace(owner *ownership.Owner) string {
	return cmp.Or(owner.Namespace, s.Scope.Host.Namespace)
}

func (s *Store) name(owner *ownership.Owner) string { return s.Scope.Name + "-" + string(owner.UID) }

func (s *Store) watched(owner *ownership.Owner) string {
	if s.Narrow {
		return s.namespace(owner)
	}
	return metav1.NamespaceAll
}

func (s *Store) probe(ctx context.Context, owner *ownership.Owner) (client.Probe, error) {
	return s.probes.Try(ctx, s.Scope.Host.Cluster, recordResource, s.watched(owner), recordLabel, s.Scope.Name)
}

// read is a tracked read. Unless needed is set, it starts no watch while no record is known to exist.
func (s *Store) read(ctx context.Context, owner *ownership.Owner, needed bool) (record, error) {
	probe, err := s.probe(ctx, owner)
	switch {
	case err != nil:
		return record{}, err
	case !probe.Allowed || s.namespace(owner) == "":
		return record{read: true, readOnly: true}, nil
	case !needed && !probe.Found && !s.inUse.Load():
		return record{}, nil
	}
	obj, err := s.cache(s.watched(owner)).Get(ctx, loop.ReaderFrom(ctx), s.namespace(owner), s.name(owner))
	_, readOnly := s.readOnly.Load(refusal{s.namespace(owner), err != nil})
	switch {
	case err == nil:
		return record{obj.GetAnnotations()[s.Key], obj.GetResourceVersion(), true, readOnly}, nil
	case errors.Is(err, caches.ErrStopped):
		return record{}, kube.ErrStale
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return record{read: true, readOnly: readOnly || apierrors.IsForbidden(err)}, nil
	}
	return record{}, err
}

func (s *Store) cache(namespace string) *caches.Cache {
	if known, ok := s.caches.Load(namespace); ok && !known.(*caches.Cache).Stopped() {
		return known.(*caches.Cache)
	}
	spec := &caches.Spec{
		Kind: recordKind, Example: &metav1.PartialObjectMetadata{}, Labels: recordLabel + "=" + s.Scope.Name,
		TransformName: "inventory", Transform: func(obj kube.Object) kube.Object {
			return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: obj.GetAnnotations()}}
		},
	}
	if namespace != "" {
		spec.Namespaces = []string{namespace}
	}
	cache := s.Scope.Caches.Open(spec, false)
	s.caches.Store(namespace, cache)
	return cache
}

// write makes text the record, which stays for the owner's life even if it is empty. It never restores the
// ownerReference, whose absence tells of a deletion that orphans.
func (s *Store) write(ctx context.Context, owner *ownership.Owner, r *record, text string) (err error) {
	if !r.read {
		if *r, err = s.read(ctx, owner, true); err != nil {
			return err
		}
		if r.text != "" {
			s.inUse.Store(true)
			return kube.ErrStale
		}
	}
	if r.readOnly {
		s.warn(nil)
		return nil
	}
	if r.version == "" && owner.Terminating {
		return nil
	}
	s.inUse.Store(true)
	version, err := s.send(kube.Optional(ctx), owner, r.version, text)
	switch {
	case err == nil:
		r.text, r.version = text, version
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err) && r.version != "":
		return kube.ErrStale
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		r.readOnly = true
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || client.DeniedByAdmission(err):
		s.readOnly.Store(refusal{s.namespace(owner), r.version == ""}, true)
		r.readOnly = true
		s.warn(err)
	default:
		return err
	}
	return nil
}

func (s *Store) warn(cause error) {
	s.warning.Do(func() {
		s.Scope.Logger.Warn("Cannot keep inventories beside their owners, so kubectl replace loses them: "+
			"grant list, watch, create, patch and delete on controllerrevisions.apps", zap.Error(cause))
	})
}

// send returns the record's new version.
func (s *Store) send(ctx context.Context, owner *ownership.Owner, version, text string) (string, error) {
	api, path := s.Scope.Host.Cluster.REST, recordResource.Path(s.namespace(owner), "")
	record := appsv1.ControllerRevision{
		TypeMeta: metav1.TypeMeta{APIVersion: recordKind.GroupVersion().String(), Kind: recordKind.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Name: s.name(owner), ResourceVersion: version,
			Labels: map[string]string{recordLabel: s.Scope.Name}, Annotations: map[string]string{s.Key: text},
		},
		Data: runtime.RawExtension{Raw: []byte("{}")},
	}
	var reply []byte
	var err error
	if version == "" {
		created := record
		created.OwnerReferences = []metav1.OwnerReference{owner.Reference()}
		// Neither type can fail to encode.
		body, _ := json.Marshal(&created)
		reply, err = kube.Body(ctx, api.Post().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	}
	// One that exists although the cache lacks it has lost its label.
	if version != "" || apierrors.IsAlreadyExists(err) {
		body, _ := json.Marshal(&metav1.PartialObjectMetadata{ObjectMeta: record.ObjectMeta})
		reply, err = kube.Body(ctx, api.Patch(types.MergePatchType).AbsPath(path, record.Name).Body(body))
	}
	var stored metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(reply, &stored)
	}
	return stored.ResourceVersion, err
}

// Delete removes an owner's record, if it has one.
func (s *Store) Delete(ctx context.Context, owner *ownership.Owner) error {
	_, err := kube.Body(kube.Optional(ctx), s.Scope.Host.Cluster.REST.Delete().AbsPath(recordResource.Path(s.namespace(owner), s.name(owner))))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Orphaned asks the server whether the garbage collector has taken the ownerReference off a terminating owner's record,
// as it does for kubectl delete --cascade=orphan. known is false if there is no record.
func (s *Store) Orphaned(ctx context.Context, owner *ownership.Owner) (orphaned, known bool, err error) {
	if probe, err := s.probe(ctx, owner); err != nil || !probe.Allowed {
		return false, false, err
	}
	obj, err := client.Client{Cluster: s.Scope.Host.Cluster}.Find(ctx, recordResource.Path(s.namespace(owner), ""), s.name(owner))
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return obj != nil && !owner.Collects(obj), obj != nil, err
}
