package bridge

import (
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
	"knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Events that belong to no reconcile are limited to strayRate a second, after a burst.
const (
	strayRate  = 10
	strayBurst = 100
)

// Event implements [record.EventRecorder].
func (b *Bridge) Event(about runtime.Object, eventType, reason, message string) {
	b.AnnotatedEventf(about, nil, eventType, reason, "%s", message)
}

// Eventf implements [record.EventRecorder].
func (b *Bridge) Eventf(about runtime.Object, eventType, reason, format string, args ...any) {
	b.AnnotatedEventf(about, nil, eventType, reason, format, args...)
}

// AnnotatedEventf implements [record.EventRecorder].
func (b *Bridge) AnnotatedEventf(about runtime.Object, annotations map[string]string, eventType, reason, format string, args ...any) {
	subject, err := b.subject(about)
	if err != nil {
		b.scope.Logger.Warn("Cannot record an Event", zap.String("reason", reason), zap.Error(err))
		return
	}
	emit := func(r record.EventRecorder) {
		r.AnnotatedEventf(subject, annotations, eventType, reason, format, args...)
	}
	if b.inRun(loop.Key{Namespace: subject.Namespace, Name: subject.Name}, emit) {
		return
	}
	if l := b.loop.Load(); l != nil && b.strays.Allow() {
		l.Record(emit)
	}
}

// inRun holds the lock while it records, so that the reconcile cannot end first and lose the Event.
func (b *Bridge) inRun(key loop.Key, emit func(record.EventRecorder)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	run, ok := b.running[key]
	if ok {
		emit(controller.GetEventRecorder(run))
	}
	return ok
}

// subject gives an object's identity along with its kind, which the loop could not find in the adapter's scheme.
func (b *Bridge) subject(about runtime.Object) (*metav1.PartialObjectMetadata, error) {
	subject := &metav1.PartialObjectMetadata{}
	ref, err := reference.GetReference(b.scheme, about)
	if err == nil {
		subject.APIVersion, subject.Kind = ref.APIVersion, ref.Kind
		subject.Namespace, subject.Name, subject.UID = ref.Namespace, ref.Name, ref.UID
		return subject, nil
	}
	obj, ok := about.(kube.Object)
	if !ok {
		return nil, err
	}
	kind, err := kube.KindOf(obj)
	subject.SetGroupVersionKind(kind)
	subject.Namespace, subject.Name, subject.UID = obj.GetNamespace(), obj.GetName(), obj.GetUID()
	return subject, err
}
