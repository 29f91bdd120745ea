//go:build linux

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
)

// backup is what a backup tool keeps of a namespace: no UID, status or ownerReference, and no finished Job.
type backup struct {
	rig     *rig
	objects []saved
	pins    []string
}

type saved struct {
	kind kind
	unstructured.Unstructured
}

func (s *scene) pins() (pins []string) {
	for _, stored := range s.list(revisions) {
		pins = append(pins, revision.PinOf(&stored))
	}
	return pins
}

// take fills a namespace, in which production is pinned to an earlier revision, backs it up and deletes it.
func (b *backup) take(*rand.Rand) (string, error) {
	s := b.rig.newScene(restored)
	shop := func(text string) {
		s.apply(applications, "shop", "spec: {components: [{name: base, type: note, properties: {text: "+text+"}}, {name: migrate, type: task, properties: {image: migrate}}]}")
	}
	shop("approved")
	s.awaitText("shop-base", "approved")
	s.apply(bindings, "production", "spec: {application: shop, revision: "+strings.Join(s.pins(), "")+"}")
	shop("untested")
	s.awaitReady(applications, "shop")
	s.awaitReady(bindings, "production")

	b.objects, b.pins = nil, s.pins()
	for _, k := range []kind{roleBindings, applications, bindings, revisions, configMaps} {
		for _, object := range s.list(k) {
			for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "managedFields"} {
				unstructured.RemoveNestedField(object.Object, "metadata", name)
			}
			delete(object.Object, "status")
			b.objects = append(b.objects, saved{k, object})
		}
	}
	return fmt.Sprintf("a namespace was backed up with %d objects, and deleted", len(b.objects)), s.end()
}

// restoreDuring creates the objects in a random order, and has another fault strike half way. Production must never run
// what was not promoted, no child be deleted, no Job run again, and no revision be added.
func (b *backup) restoreDuring(other fault) fault {
	return func(random *rand.Rand) (proof string, err error) {
		s := &scene{rig: b.rig, namespace: restored}
		s.createNamespace()
		notes, runs := s.record(configMaps), s.record(jobs)
		random.Shuffle(len(b.objects), func(i, j int) { b.objects[i], b.objects[j] = b.objects[j], b.objects[i] })
		for i, object := range b.objects {
			if i == len(b.objects)/2 {
				proof, err = other(random)
			}
			s.do(func() error {
				_, err := s.of(object.kind).Create(b.rig.ctx, &object.Unstructured, metav1.CreateOptions{})
				return unless(err == nil || apierrors.IsAlreadyExists(err), "%w", err)
			})
		}
		s.awaitReady(applications, "shop")
		s.awaitReady(bindings, "production")
		s.awaitText("shop-base", "untested")
		s.awaitText("production-base", "approved")
		for _, c := range notes() {
			text := field(c.Unstructured, "data", "text")
			s.do(func() error {
				return unless(c.kind != watch.Deleted && (c.GetName() != "production-base" || text == "approved"), "%s was %s with the text %v", c.GetName(), c.kind, text)
			})
		}
		ran, pins := runs(), s.pins()
		s.do(func() error {
			return errors.Join(unless(len(ran) == 0, "a finished Job ran again"), unless(slices.Equal(pins, b.pins), "the history is %v, and was %v", pins, b.pins))
		})
		return fmt.Sprintf("%s; meanwhile %d objects were restored in a random order", proof, len(b.objects)), errors.Join(err, s.end())
	}
}
