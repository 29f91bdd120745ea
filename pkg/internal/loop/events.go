package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

const (
	// MaxMessage is the most bytes of an Event's or a condition's message that the framework writes.
	MaxMessage = 1024
	// maxEvents is the most that one reconcile sends.
	maxEvents = 16
)

var eventsResource = corev1.SchemeGroupVersion.WithResource("events")

// eventID is a digest of an Event's object, type, reason and message. It is also in the Event's name, so the server
// itself refuses a second copy, from whichever process.
type eventID uint64

type event struct {
	id          eventID
	about       corev1.ObjectReference
	annotations map[string]string

	kind, reason, message string
}

// Shorten cuts a message to [MaxMessage] bytes of valid UTF-8.
func Shorten(text string) string { return message.Truncate(text, MaxMessage) }

// Event records an Event, which is sent when the reconcile ends unless the reconcile before it recorded the same.
func (r *Run) Event(about kube.Object, eventType, reason, message string) {
	r.event(about, nil, eventType, reason, message, message)
}

// failureEvent records a warning that counts as the same while only the numbers in its message change.
func (r *Run) failureEvent(err error) {
	r.event(r.Subject.Object(), nil, corev1.EventTypeWarning, r.Subject.FailureReason(), err.Error(), gist(err.Error()))
}

func (r *Run) event(about kube.Object, annotations map[string]string, eventType, reason, message, identity string) {
	kind, err := kube.KindOf(about)
	if err != nil {
		r.entry.loop.env.Logger.Warn("Cannot record an Event", zap.String("reason", reason), zap.Error(err))
		return
	}
	digest := fnv.New64a()
	_, _ = fmt.Fprintf(digest, "%q", []string{r.Controller(), string(about.GetUID()), eventType, reason, identity})
	e := event{
		id: eventID(digest.Sum64()), annotations: annotations, kind: eventType, reason: reason, message: Shorten(message),
		about: corev1.ObjectReference{
			APIVersion: kind.GroupVersion().String(), Kind: kind.Kind,
			Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID(),
		},
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) < maxEvents && !slices.ContainsFunc(r.events, func(other event) bool { return other.id == e.id }) {
		r.events = append(r.events, e)
	}
}

// sendEvents never fails a reconcile: Events are a courtesy, and one that is lost is not tried again.
func (r *Run) sendEvents() {
	r.mu.Lock()
	events := r.events
	r.events = nil
	r.mu.Unlock()
	before := r.entry.sent
	if r.entry.sent = nil; len(events) == 0 {
		return
	}
	ctx, cancel := r.Grace()
	defer cancel()
	for _, e := range events {
		r.entry.sent = append(r.entry.sent, e.id)
		if slices.Contains(before, e.id) || r.parent.Err() != nil {
			continue
		}
		err := r.send(ctx, e)
		if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && !apierrors.IsNotFound(err) {
			r.entry.loop.eventTrouble.Do(func() {
				r.entry.loop.env.Logger.Warn("Cannot send an Event", zap.Stringer("key", r.Key()), zap.String("reason", e.reason), zap.Error(err))
			})
		}
	}
}

func (r *Run) send(ctx context.Context, e event) error {
	client := r.entry.loop.env.Cluster.REST
	resource := kube.Resource{GroupVersionResource: eventsResource, Namespaced: true}
	namespace, name, now := cmp.Or(e.about.Namespace, metav1.NamespaceDefault), e.name(), metav1.Now()
	body, err := json.Marshal(&corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: e.annotations},
		InvolvedObject: e.about,
		Type:           e.kind, Reason: e.reason, Message: e.message,
		Source: corev1.EventSource{Component: r.Controller()}, ReportingController: r.Controller(),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err != nil {
		return err
	}
	_, err = kube.Body(ctx, client.Post().AbsPath(resource.Path(namespace, "")).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	if r.entry.current.trigger.Reason == Initial {
		return nil // The last process said it, and nothing has happened since.
	}
	body, err = json.Marshal(struct {
		Last    metav1.Time `json:"lastTimestamp"`
		Message string      `json:"message"`
	}{now, e.message})
	if err == nil {
		_, err = kube.Body(ctx, client.Patch(types.MergePatchType).AbsPath(resource.Path(namespace, name)).Body(body))
	}
	return err
}

func (e *event) name() string {
	name := fmt.Sprintf("%s.%016x", e.about.Name, e.id)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Sprintf("%s.%016x", strings.ToLower(e.about.Kind), e.id)
	}
	return name
}

// recorder lets code written for client-go's EventRecorder record a reconcile's Events.
type recorder struct{ run *Run }

// SubjectEvent serves package reconciler, which imports nothing of the framework.
func (r recorder) SubjectEvent(eventType, reason, message string) {
	if r.run.Subject != nil {
		r.run.Event(r.run.Subject.Object(), eventType, reason, message)
	}
}

func (r recorder) Event(about runtime.Object, eventType, reason, message string) {
	r.AnnotatedEventf(about, nil, eventType, reason, "%s", message)
}

func (r recorder) Eventf(about runtime.Object, eventType, reason, format string, args ...any) {
	r.AnnotatedEventf(about, nil, eventType, reason, format, args...)
}

func (r recorder) AnnotatedEventf(about runtime.Object, annotations map[string]string, eventType, reason, format string, args ...any) {
	if obj, ok := about.(kube.Object); ok {
		message := fmt.Sprintf(format, args...)
		r.run.event(obj, annotations, eventType, reason, message, message)
	}
}
