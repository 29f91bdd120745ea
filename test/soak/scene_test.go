//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A scene is a namespace of one fault's own, which the churn leaves alone. After its first error it does nothing more.
type scene struct {
	rig       *rig
	namespace string
	err       error
}

// The namespaces of the scenes.
const hooked, restored, rivalled = "hooked", "restored", "rivalled"

// newScene waits until the namespace's last use is over. Its ServiceAccount default may edit it.
func (r *rig) newScene(namespace string) *scene {
	s := &scene{rig: r, namespace: namespace}
	s.createNamespace()
	s.apply(roleBindings, "deployer", "roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: default}]")
	return s
}

func (s *scene) createNamespace() {
	s.awaitGone(namespaces, s.namespace)
	s.apply(namespaces, s.namespace, "")
}

// end deletes the namespace, and returns the scene's error.
func (s *scene) end() error {
	s.delete(namespaces, s.namespace)
	return s.err
}

func (s *scene) of(k kind) dynamic.ResourceInterface {
	return s.rig.dynamic.Resource(k.resource()).Namespace(when(k != namespaces, s.namespace))
}

func (s *scene) do(step func() error) {
	if s.err == nil {
		if err := step(); err != nil {
			s.err = fmt.Errorf("in namespace %s: %w", s.namespace, err)
		}
	}
}

func (s *scene) apply(k kind, name, rest string) {
	s.do(func() error {
		_, err := s.of(k).Patch(s.rig.ctx, name, types.ApplyPatchType, manifest(ref{kind: k, name: name}, fixture(rest)), metav1.PatchOptions{FieldManager: "soak"})
		return err
	})
}

func (s *scene) delete(k kind, name string) {
	s.do(func() error { return s.of(k).Delete(s.rig.ctx, name, metav1.DeleteOptions{}) })
}

func (s *scene) list(k kind) (items []unstructured.Unstructured) {
	s.do(func() error {
		list, err := s.of(k).List(s.rig.ctx, metav1.ListOptions{})
		if err == nil {
			items = list.Items
		}
		return err
	})
	return items
}

func (s *scene) await(k kind, name, what string, check func(*unstructured.Unstructured) bool) {
	s.do(func() error {
		return s.rig.await(fmt.Sprint(k.name, " ", name, " ", what), func() error {
			object, err := s.of(k).Get(s.rig.ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return unless(check(object), "it has the data %v and the conditions %v", object.Object["data"], items(object, "conditions"))
		})
	})
}

func (s *scene) awaitReady(k kind, name string) {
	s.await(k, name, "to be ready", func(object *unstructured.Unstructured) bool {
		return ready(object)["status"] == "True" && field(object, "status", "observedGeneration") == object.GetGeneration()
	})
}

func (s *scene) awaitText(configMap, text string) {
	s.await(configMaps, configMap, "to say "+text, func(object *unstructured.Unstructured) bool { return field(object, "data", "text") == text })
}

func (s *scene) awaitGone(k kind, name string) {
	s.do(func() error {
		return s.rig.await(fmt.Sprint(k.name, " ", name, " to go"), func() error {
			object, err := s.of(k).Get(s.rig.ctx, name, metav1.GetOptions{})
			if err == nil {
				return fmt.Errorf("its conditions are %v", items(object, "conditions"))
			}
			return unless(apierrors.IsNotFound(err), "%w", err)
		})
	})
}

// change is one event of a watch.
type change struct {
	kind watch.EventType
	*unstructured.Unstructured
}

// record watches ConfigMaps or Jobs. The function that it returns gives every change until then.
func (s *scene) record(k kind) (stop func() []change) {
	const last = "last"
	var changes []change
	var watching sync.WaitGroup
	var failure error
	s.do(func() error {
		list, err := s.of(k).List(s.rig.ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		events, err := watchtools.NewRetryWatcherWithContext(s.rig.ctx, list.GetResourceVersion(), &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return s.of(k).Watch(ctx, options)
			},
		})
		if err != nil {
			return err
		}
		watching.Go(func() {
			defer events.Stop()
			for event := range events.ResultChan() {
				object, ok := event.Object.(*unstructured.Unstructured)
				if ok && object.GetName() == last {
					return
				} else if ok && !strings.HasPrefix(object.GetName(), "kube-") {
					changes = append(changes, change{event.Type, object})
				}
			}
			failure = errors.New("the watch of " + k.plural + " ended early")
		})
		return nil
	})
	return func() []change {
		// The watch has caught up when it shows this one.
		s.apply(k, last, when(k == jobs, "spec: {suspend: true, "+jobTemplate+"}"))
		if s.err != nil {
			return nil
		}
		watching.Wait()
		s.do(func() error { return failure })
		return changes
	}
}

const jobTemplate = "template: {spec: {restartPolicy: Never, containers: [{name: main, image: main}]}}"
