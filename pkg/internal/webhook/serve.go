package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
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
		errorLog: rate.Sometimes{Interval: 10 * time.Second},
		panicLog: rate.Sometimes{Interval: 10 * time.Second},
	}
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	s.lastRequest.Store(start.UnixNano())
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	// Only the last element counts, since a proxy in front may or may not strip the base URL's path.
	route := s.route(path.Base(r.URL.Path))
	if route == nil {
		http.Error(w, fmt.Sprintf("there is no admission handler at %q", r.URL.Path), http.StatusNotFound)
		return
	}
	result := s.respond(w, r, route, start)
	s.instruments.record(r.Context(), route.hook.Name, result, time.Since(start))
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, route *route, start time.Time) result {
	req, code, err := readRequest(w, r, route.hook.Kind)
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

// readRequest returns the request in a review, or an error and its HTTP status.
func readRequest(w http.ResponseWriter, r *http.Request, kind schema.GroupVersionKind) (*admissionv1.AdmissionRequest, int, error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, http.StatusMethodNotAllowed, errors.New("an AdmissionReview is sent by POST")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the AdmissionReview is over the limit of %d MiB", maxRequestBytes>>20)
	}
	var review admissionv1.AdmissionReview
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("the body is not an AdmissionReview in JSON: %w", err)
	case review.TypeMeta != reviewType:
		err = fmt.Errorf("the body is a %.64q of %.64q, not an AdmissionReview of %s", review.Kind, review.APIVersion, reviewType.APIVersion)
	case review.Request == nil || review.Request.UID == "":
		err = errors.New("the AdmissionReview has no request.uid")
	case schema.GroupVersionKind(review.Request.Kind) != kind:
		err = fmt.Errorf("the request is about %.200q, but this handler takes %q", schema.GroupVersionKind(review.Request.Kind), kind)
	}
	return review.Request, http.StatusBadRequest, err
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
