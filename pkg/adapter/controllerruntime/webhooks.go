package controllerruntime

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/authentication"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// webhookServer collects the handlers that setup registers, for the process's own server to call.
type webhookServer struct {
	scope *host.Scope
	// mux is where the builder looks for a path that is already taken.
	mux *http.ServeMux

	mu       sync.Mutex
	handlers map[string]http.Handler
	hosted   bool
}

var _ ctrlwebhook.Server = (*webhookServer)(nil)

func newWebhookServer(scope *host.Scope) *webhookServer {
	return &webhookServer{scope: scope, mux: http.NewServeMux(), handlers: map[string]http.Handler{}}
}

func (s *webhookServer) Register(path string, handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hosted {
		// The process must not look ready without a webhook that its program relies on.
		s.scope.Caches.Hold("a webhook").Explain(fmt.Errorf("the webhook at %s was registered after setup returned, and is not served", path))
		return
	}
	s.mux.Handle(path, handler)
	s.handlers[path] = handler
}

func (s *webhookServer) WebhookMux() *http.ServeMux { return s.mux }
func (*webhookServer) NeedLeaderElection() bool     { return false }
func (*webhookServer) Start(context.Context) error  { return byProcess("starting the webhook server") }

// StartedChecker always passes, since readiness has a line of its own for the process's webhook server.
func (*webhookServer) StartedChecker() healthz.Checker { return healthz.Ping }

// host adds what setup registered to the scope.
func (s *webhookServer) host(options Options, converters conversion.Registry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hosted = true
	if handler := s.handlers[conversionPath]; handler != nil {
		if err := addConverters(s.scope, handler, options, converters); err != nil {
			return err
		}
	}
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(s.handlers)) {
		if authenticator, ok := s.handlers[path].(*authentication.Webhook); ok {
			s.scope.AddAuthenticator(path, authenticator)
		} else if path != conversionPath {
			paths = append(paths, path)
		}
	}
	entries, err := readManifests(options.WebhookManifests)
	if options.WebhookManifests == nil {
		entries, err = conventionalEntries(paths, options.Scheme)
	}
	if err != nil {
		return err
	}
	for _, path := range paths {
		if !slices.ContainsFunc(entries, func(e webhookEntry) bool { return e.path == path }) {
			s.scope.Logger.Warn("No webhook in the manifests has this handler's path, so it is never called", zap.String("path", path))
		}
	}
	for _, e := range entries {
		// The others are those of other definitions.
		if handler := s.handlers[e.path]; handler != nil {
			e.hook.Admit = admitWith(handler, e.path)
			s.scope.AddHook(e.hook)
		}
	}
	return nil
}

// conventionalEntries finds the kind of each path that the webhook builder made.
func conventionalEntries(paths []string, scheme *runtime.Scheme) ([]webhookEntry, error) {
	entries := make([]webhookEntry, len(paths))
	for i, path := range paths {
		verb, rest, _ := strings.Cut(path, "-")
		hook := webhook.Hook{Name: strings.ReplaceAll(path[1:], "--", "-"), Mutating: verb == "/mutate"}
		for kind := range scheme.AllKnownTypes() {
			if rest == strings.ReplaceAll(kind.Group, ".", "-")+"-"+kind.Version+"-"+strings.ToLower(kind.Kind) {
				hook.Kinds = append(hook.Kinds, kind)
			}
		}
		if len(hook.Kinds) != 1 || verb != "/mutate" && verb != "/validate" {
			return nil, fmt.Errorf("the path %s does not tell which requests its webhook takes: set Options.WebhookManifests", path)
		}
		entries[i] = webhookEntry{path, hook}
	}
	return entries, nil
}

func admitWith(handler http.Handler, path string) func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return func(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		review, err := post(ctx, handler, path, admissionv1.AdmissionReview{
			TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}, Request: req,
		})
		if err != nil {
			return webhook.Undecided(err)
		}
		return review.Response
	}
}

// post calls a handler in process, as the API server would over the network.
func post[Review any](ctx context.Context, handler http.Handler, path string, review Review) (reply Review, _ error) {
	body, err := json.Marshal(review)
	if err != nil {
		return reply, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	req.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	if recorder.Code != http.StatusOK {
		return reply, errors.New(strings.TrimSpace(fmt.Sprintf("the handler at %s answered %d %s", path, recorder.Code, recorder.Body)))
	}
	err = json.Unmarshal(recorder.Body.Bytes(), &reply)
	return reply, err
}
