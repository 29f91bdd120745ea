package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// statusTries is how often a status write is sent while others keep changing the rest of the object.
const statusTries = 3

// errGone means that the object was deleted, and perhaps created again, during the reconcile. An event will follow.
var errGone = fmt.Errorf("the object no longer exists: %w", kube.ErrStale)

// subject is the object of one reconcile. Every write to it names the version that it builds on, so none can land on a
// state that this reconcile has not seen, nor on another object of the same name.
type subject[T reconciler.Object] struct {
	*typed[T]
	run *loop.Run
	// cached is what the reconcile started from, and stored is the latest that it has seen on the server. Both are
	// read-only.
	cached, stored T
	// private is the reconciler's copy, and given is what that held when a strict reconcile handed it over.
	private, given T
	// accounted is how many of the reconcile's writes stored is known to include.
	accounted int
	// refreshed is set once stored may hold changes that the reconciler has not seen.
	refreshed bool
	// dismissed is set if the object is being finalized because it is no longer the controller's.
	dismissed bool
}

// precondition is the part of a merge patch that ties it to one version of one object. A version is enough on its own,
// since no later object has it, and it makes the server answer with a conflict where a UID would make it "invalid".
type precondition struct {
	ResourceVersion string `json:"resourceVersion"`
}

func (s *subject[T]) Object() kube.Object { return s.private }

func (s *subject[T]) Stored() kube.Object { return s.stored }

func (s *subject[T]) PatchStored(ctx context.Context, change func(metav1.Object)) error {
	resource, err := s.prepare(ctx)
	if err != nil {
		return err
	}
	before := &metav1.ObjectMeta{Finalizers: s.stored.GetFinalizers(), Labels: s.stored.GetLabels(), Annotations: s.stored.GetAnnotations()}
	after := before.DeepCopy()
	change(after)
	diff, err := mergeDiff(before, after)
	if err != nil || string(diff) == "{}" {
		return err
	}
	if diff, err = keepOthers(diff, before); err != nil {
		return err
	}
	version, err := json.Marshal(precondition{s.stored.GetResourceVersion()})
	if err != nil {
		return err
	}
	if diff, err = jsonpatch.MergeMergePatches(diff, version); err != nil {
		return err
	}
	return s.patch(ctx, resource.Path(s.run.Key().Namespace, s.run.Key().Name), fmt.Appendf(nil, `{"metadata":%s}`, diff), true)
}

func (s *subject[T]) PatchMetadata(ctx context.Context, change func(metav1.Object)) error {
	was := s.stored.GetResourceVersion()
	if err := s.PatchStored(ctx, change); err != nil || s.stored.GetResourceVersion() == was {
		return err
	}
	copies := []T{s.private}
	if s.run.Strict() && !isNil(s.given) {
		copies = append(copies, s.given)
	}
	for _, obj := range copies {
		obj.SetFinalizers(slices.Clone(s.stored.GetFinalizers()))
		obj.SetLabels(maps.Clone(s.stored.GetLabels()))
		obj.SetAnnotations(maps.Clone(s.stored.GetAnnotations()))
		obj.SetResourceVersion(s.stored.GetResourceVersion())
	}
	return nil
}

// keepOthers turns the removal of a whole map into that of its keys, since a cache may not hold them all.
func keepOthers(diff []byte, before *metav1.ObjectMeta) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(diff, &fields); err != nil {
		return nil, err
	}
	for name, was := range map[string]map[string]string{"labels": before.Labels, "annotations": before.Annotations} {
		if string(fields[name]) == "null" {
			removed, err := mergeDiff(was, map[string]string{})
			if err != nil {
				return nil, err
			}
			fields[name] = removed
		}
	}
	return json.Marshal(fields)
}

func (s *subject[T]) writeStatus(ctx context.Context) error {
	patch, err := s.status.patch(s.cached, s.private, s.cache.Spec() == nil || s.cache.Spec().Transform == nil)
	if err != nil || patch == nil {
		return err
	}
	resource, err := s.prepare(ctx)
	if err != nil {
		return err
	}
	path := resource.Path(s.run.Key().Namespace, s.run.Key().Name)
	if resource.Status {
		path += "/status"
	} else if s.keeper != nil && s.status.sameButGenerations(s.cached, s.private) {
		// Here every status write makes a new generation, so observedGeneration could never catch up.
		return nil
	}
	for try := 1; ; try++ {
		if s.status.differs(s.cached, s.stored) {
			return fmt.Errorf("somebody else has changed it: %w", kube.ErrStale)
		}
		body, err := json.Marshal(struct {
			Metadata precondition `json:"metadata"`
			Status   jsonObject   `json:"status"`
		}{precondition{s.stored.GetResourceVersion()}, patch})
		if err != nil {
			return err
		}
		// What a reconcile learnt is worth storing even if the spec or a label has changed meanwhile.
		if err = s.patch(ctx, path, body, false); !errors.Is(err, kube.ErrStale) || errors.Is(err, errGone) || try == statusTries {
			return err
		}
		if err := s.refresh(ctx, resource); err != nil {
			return err
		}
	}
}

// prepare catches up with what the reconciler has itself written to the object, which would be a certain conflict.
func (s *subject[T]) prepare(ctx context.Context) (kube.Resource, error) {
	resource, err := s.cache.Cluster().Current(ctx, s.kind)
	if err != nil {
		return resource, err
	}
	writes := s.run.Writes()
	moved := slices.ContainsFunc(writes[s.accounted:], func(w kube.Write) bool {
		return w.UID == s.cached.GetUID() && w.ResourceVersion != s.stored.GetResourceVersion()
	})
	if s.accounted = len(writes); moved {
		err = s.refresh(ctx, resource)
	}
	return resource, err
}

func (s *subject[T]) refresh(ctx context.Context, resource kube.Resource) error {
	body, err := kube.Body(ctx, s.cache.Cluster().REST.Get().AbsPath(resource.Path(s.run.Key().Namespace, s.run.Key().Name)))
	if err != nil {
		return translate(err)
	}
	s.refreshed = true
	return s.remember(body)
}

func (s *subject[T]) patch(ctx context.Context, path string, body []byte, remember bool) error {
	request := s.cache.Cluster().REST.Patch(types.MergePatchType).AbsPath(path).Param("fieldManager", s.scope.Name).Body(body)
	if !remember {
		request.SetHeader("Accept", kube.AcceptMetadata)
	}
	reply, err := kube.Body(ctx, request)
	if err == nil && !s.refreshed {
		s.run.MarkExact(s.cached.GetUID(), s.stored.GetResourceVersion())
	}
	if err != nil || !remember {
		return translate(err)
	}
	s.accounted = len(s.run.Writes())
	return s.remember(reply)
}

func (s *subject[T]) remember(body []byte) error {
	live := kube.New[T]()
	if err := kjson.Unmarshal(body, live); err != nil {
		return fmt.Errorf("decoding the server's reply: %w", err)
	}
	if live.GetUID() != s.cached.GetUID() {
		return errGone
	}
	s.stored = s.cache.Transform(live).(T)
	return nil
}

func translate(err error) error {
	switch {
	case apierrors.IsConflict(err):
		return fmt.Errorf("the object has changed: %w", kube.ErrStale)
	case apierrors.IsNotFound(err):
		return errGone
	default:
		return err
	}
}

func mergeDiff[V any](before, after V) ([]byte, error) {
	was, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	is, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(was, is)
}
