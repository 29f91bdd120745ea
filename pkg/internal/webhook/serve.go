package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/logging"
)

const (
	// maxRequestBytes has room for an object and its old version, each at the API server's own limit of 3 MiB.
	maxRequestBytes = 8 << 20
	// replyMargin is kept back from a handler's time, so that the API server hears why it failed.
	replyMargin = 200 * time.Millisecond
	logInterval = 10 * time.Second
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// route is a hook as the server holds it.
type route struct {
	hook   *Hook
	ready  func() error
	logger *zap.SugaredLogger
	// A broken hook fails on every request. Each of these lets one line through now and then.
	errorLog, panicLog rate.Sometimes
}

func newRoute(hook *Hook, ready func() error, logger *zap.Logger) *route {
	return &route{
		hook:     hook,
		ready:    ready,
		logger:   logger.Named(hook.Name).Sugar(),
		errorLog: rate.Sometimes{Interval: logInterval},
		panicLog: rate.Sometimes{Interval: logInterval},
	}
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	s.lastRequest.Store(start.UnixNano())
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	// Only the last elements count, since a proxy in front may or may not strip the base URL's path.
	token, name := path.Base(path.Dir(r.URL.Path)), path.Base(r.URL.Path)
	route := s.route(name)
	if route == nil || !s.keeper.certs.tokens.valid(name, token) {
		if name == conversionPath && len(s.keeper.converters) > 0 {
			// A conversion's reply holds only what its request did, so anyone may ask.
			s.serveConversion(w, r, start)
			return
		}
		http.Error(w, "no admission handler is registered at this path", http.StatusNotFound)
		return
	}
	if s.opts.ClientCA != "" && len(r.TLS.VerifiedChains) == 0 {
		route.errorLog.Do(func() {
			route.logger.Error("Refusing a caller with no client certificate: configure one for the API server, or remove --webhook-client-ca")
		})
		http.Error(w, "the admission handler needs a client certificate", http.StatusForbidden)
		return
	}
	result := s.respond(w, r, route, start)
	s.instruments.record(r.Context(), route.hook.Name, result, time.Since(start))
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, route *route, start time.Time) result {
	req, code, err := readRequest(w, r, route.hook)
	if err != nil {
		http.Error(w, err.Error(), code)
		return resultMalformed
	}
	timeout := route.hook.timeout()
	if asked, err := time.ParseDuration(r.URL.Query().Get("timeout")); err == nil && asked > 0 {
		timeout = min(timeout, asked)
	}
	ctx, cancel := context.WithDeadline(r.Context(), start.Add(timeout-min(replyMargin, timeout/2)))
	defer cancel()

	resp, result, err := route.decide(ctx, req)
	if err != nil {
		err = fmt.Errorf("admission handler %s could not decide: %w", route.hook.Name, err)
		if s.opts.URL == "" || route.hook.FailOpen {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return result
		}
		// By URL, the API server is told to ignore failures, so failing closed falls to the server.
		resp = Undecided(err)
	}
	reply := *resp
	reply.UID = req.UID
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: &reply}); err != nil {
		route.logger.Debugw("The API server did not wait for the reply", zap.Error(err))
	}
	return result
}

// readReview decodes a body into review, whose TypeMeta is got. With an error it returns the HTTP status.
func readReview[T any](w http.ResponseWriter, r *http.Request, want metav1.TypeMeta, limit int64, review *T, got *metav1.TypeMeta) (int, error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, fmt.Errorf("the %s must be sent by POST", want.Kind)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the %s is over the limit of %d MiB", want.Kind, limit>>20)
	}
	if err == nil {
		err = json.Unmarshal(body, review)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("the body is not a valid %s in JSON: %w", want.Kind, err)
	case *got != want:
		err = fmt.Errorf("the body is a %.64q of %.64q, but must be %s of %s", got.Kind, got.APIVersion, want.Kind, want.APIVersion)
	}
	return http.StatusBadRequest, err
}

// readRequest returns the request in a review, or an error and its HTTP status.
func readRequest(w http.ResponseWriter, r *http.Request, hook *Hook) (*admissionv1.AdmissionRequest, int, error) {
	var review admissionv1.AdmissionReview
	code, err := readReview(w, r, reviewType, maxRequestBytes, &review, &review.TypeMeta)
	req := review.Request
	switch {
	case err != nil:
	case req == nil || req.UID == "":
		err = errors.New("the AdmissionReview has no request.uid")
	case len(hook.Rules) == 0 && len(hook.Kinds) > 0 && !slices.Contains(hook.Kinds, schema.GroupVersionKind(req.Kind)) && !slices.Contains(hook.Subresources, req.SubResource):
		err = fmt.Errorf("the request is about %.200q, but this handler takes %q", schema.GroupVersionKind(req.Kind), hook.Kinds)
	}
	return req, code, err
}

// decide returns by the end of ctx, even if the hook does not.
func (r *route) decide(ctx context.Context, req *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, result, error) {
	if r.ready != nil {
		if err := r.ready(); err != nil {
			return nil, resultUnready, fmt.Errorf("it is not ready: %w", err)
		}
	}
	logger := r.logger.WithLazy("operation", req.Operation, "namespace", req.Namespace, "name", req.Name)
	type answer struct {
		resp *admissionv1.AdmissionResponse
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		resp, err := r.hook.Review(logging.WithLogger(ctx, logger), req)
		if p, ok := errors.AsType[*PanicError](err); ok {
			r.panicLog.Do(func() { logger.Errorw("The admission handler panicked", "panic", p.Value, "stack", string(p.Stack)) })
		}
		answered <- answer{resp, err}
	}()

	var a answer
	select {
	case a = <-answered:
	case <-ctx.Done():
		a.err = ctx.Err()
	}
	_, panicked := errors.AsType[*PanicError](a.err)
	switch {
	case panicked:
		return nil, resultPanic, a.err
	case a.err != nil:
		r.errorLog.Do(func() { logger.Errorw("The admission handler could not decide", zap.Error(a.err)) })
		if ctx.Err() != nil {
			return nil, resultTimeout, a.err
		}
		return nil, resultError, a.err
	case !a.resp.Allowed:
		return a.resp, resultDenied, nil
	case len(a.resp.Patch) > 0:
		return a.resp, resultMutated, nil
	}
	return a.resp, resultAllowed, nil
}
