package controllerruntime

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

func (m *hostedManager) GetEventRecorderFor(string) record.EventRecorder { return m.bridge }

// recordingManager adds GetEventRecorder, whose result R is a different interface in each supported version.
type recordingManager[R any] struct {
	*hostedManager
	recorder R
}

func (m recordingManager[R]) GetEventRecorder(string) R { return m.recorder }

// withRecorder infers R from its second argument, which is manager.Manager.GetEventRecorder.
func withRecorder[R any](m *hostedManager, _ func(manager.Manager, string) R) (recordingManager[R], error) {
	recorder, ok := any(coreEvents{m.bridge}).(R)
	if !ok {
		return recordingManager[R]{}, fmt.Errorf("cannot implement %v: the adapter supports %s", reflect.TypeFor[R](), supported)
	}
	return recordingManager[R]{m, recorder}, nil
}

// coreEvents writes core Events, which is all that the process has a permission for.
type coreEvents struct{ recorder record.EventRecorder }

func (e coreEvents) Eventf(about, related runtime.Object, eventType, reason, action, note string, args ...any) {
	e.AnnotatedEventf(about, related, nil, eventType, reason, action, note, args...)
}

func (e coreEvents) AnnotatedEventf(about, _ runtime.Object, annotations map[string]string, eventType, reason, _, note string, args ...any) {
	e.recorder.AnnotatedEventf(about, annotations, eventType, reason, note, args...)
}
