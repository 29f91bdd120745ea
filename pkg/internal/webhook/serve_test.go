package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	admissionv1 "k8s.io/api/admission/v1"
)

const goodReview = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",
	"request":{"uid":"u","name":"secret-name","kind":{"version":"v1","kind":"ConfigMap"},"operation":"CREATE","object":{}}}`

type admitFunc = func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse

func serving(t testing.TB, opts Options, admit admitFunc, ready func() error) *Server {
	s := must(New(opts))(t)
	if err := s.Add(&Hook{Name: "h", Kinds: configMaps, Admit: admit}, ready); err != nil {
		t.Fatal(err)
	}
	s.keeper.certs.tokens.use([]byte("a key"))
	return s
}

// registered is the path that the API server is given for the hook of serving.
var registered = "/" + deriveToken([]byte("a key"), "h") + "/h"

func (s *Server) send(t testing.TB, method, target, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.serveHTTP(w, httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body)))
	return w
}

func TestBadRequests(t *testing.T) {
	s := serving(t, offline(), allow, nil)
	for _, tc := range []struct {
		method, target, body string
		code                 int
		text                 string
	}{
		{"POST", "/other", goodReview, 404, "no admission handler is registered"},
		// A caller that has not read the registration gets no further than one with the wrong name.
		{"POST", "/h", goodReview, 404, "no admission handler is registered"},
		{"POST", "/" + deriveToken([]byte("a key"), "other") + "/h", goodReview, 404, "no admission handler is registered"},
		{"POST", "/" + deriveToken(nil, "h") + "/h", goodReview, 404, "no admission handler is registered"},
		{"GET", registered, "", 405, "by POST"},
		{"POST", registered, "", 400, "not a valid AdmissionReview in JSON"},
		{"POST", registered, strings.Repeat("[", 1<<20), 400, "exceeded max depth"},
		{"POST", registered, strings.Replace(goodReview, "io/v1", "io/v1beta1", 1), 400, "must be AdmissionReview of admission.k8s.io/v1"},
		{"POST", registered, strings.Replace(goodReview, "request", "response", 1), 400, "no request.uid"},
		{"POST", registered, strings.Replace(goodReview, "ConfigMap", "Pod", 1), 400, `Kind=Pod", but this handler takes`},
		{"POST", registered, goodReview + strings.Repeat(" ", maxRequestBytes), 413, "limit of 8 MiB"},
	} {
		if got := s.send(t, tc.method, tc.target, tc.body); got.Code != tc.code || !strings.Contains(got.Body.String(), tc.text) {
			t.Errorf("got %d %s, want %d with %q", got.Code, got.Body, tc.code, tc.text)
		}
	}
}

func TestResults(t *testing.T) {
	answering := func(answer func() *admissionv1.AdmissionResponse) admitFunc {
		return func(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse { return answer() }
	}
	for _, tc := range []struct {
		result string
		admit  admitFunc
		ready  func() error
		code   int
		took   time.Duration
	}{
		{result: "allowed", admit: allow, code: 200},
		{result: "mutated", admit: stamp, code: 200},
		{result: "denied", admit: deny, code: 200},
		{result: "error", admit: answering(func() *admissionv1.AdmissionResponse { return Undecided(errors.New("no idea")) }), code: 500},
		{result: "error", admit: answering(func() *admissionv1.AdmissionResponse { return nil }), code: 500},
		{result: "panic", admit: answering(func() *admissionv1.AdmissionResponse { panic("boom") }), code: 500},
		{result: "unready", admit: allow, ready: func() error { return errors.New("cold") }, code: 500},
		{result: "timeout", code: 500, took: 3*time.Second - replyMargin, admit: answering(func() *admissionv1.AdmissionResponse {
			time.Sleep(time.Minute)
			return nil
		})},
	} {
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Hour) // for the handler that overran
			reader, opts := sdkmetric.NewManualReader(), offline()
			opts.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
			if got := serving(t, opts, tc.admit, tc.ready).send(t, http.MethodPost, registered+"?timeout=3s", goodReview); got.Code != tc.code {
				t.Errorf("%s: got %d %s, want %d", tc.result, got.Code, got.Body, tc.code)
			}
			want := map[string]float64{`trimtab.admission.duration s{"controller":"h"}`: tc.took.Seconds()}
			for _, result := range []string{"allowed", "mutated", "denied", "error", "timeout", "panic", "unready", "malformed"} {
				want[`trimtab.admission.requests {"controller":"h","result":"`+result+`"}`] = 0
			}
			want[`trimtab.admission.requests {"controller":"h","result":"`+tc.result+`"}`] = 1
			if diff := cmp.Diff(want, collect(t, reader)); diff != "" {
				t.Error("(-want +got)", diff)
			}
		})
	}
}

// collect returns the sum of each series, by its name, unit and attributes.
func collect(t *testing.T, reader sdkmetric.Reader) map[string]float64 {
	var data metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	sums := map[string]float64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		add := func(attributes []attribute.KeyValue, sum float64) {
			values := map[attribute.Key]string{}
			for _, a := range attributes {
				values[a.Key] = a.Value.AsString()
			}
			sums[m.Name+" "+m.Unit+string(must(json.Marshal(values))(t))] = sum
		}
		switch series := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range series.DataPoints {
				add(point.Attributes.ToSlice(), float64(point.Value))
			}
		case metricdata.Histogram[float64]:
			for _, point := range series.DataPoints {
				add(point.Attributes.ToSlice(), point.Sum)
			}
		}
	}
	return sums
}

func TestAServiceIsDrainedUntilItGoesQuiet(t *testing.T) {
	for requests, want := range map[int]time.Duration{3: 2*time.Second + drainQuiet, 100: drainLimit} {
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Hour) // for the rest of the requests
			s, start := serving(t, offline(), allow, nil), time.Now()
			go func() {
				for range requests {
					s.send(t, http.MethodPost, registered, goodReview)
					time.Sleep(time.Second)
				}
			}()
			synctest.Wait()
			s.drain(t.Context(), &http.Server{})
			if got := time.Since(start); got != want {
				t.Errorf("with %d requests a second apart it took %v, want %v", requests, got, want)
			}
		})
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{goodReview, goodReview[:90], "null", `{"request":{"object":1}}`, strings.Replace(goodReview, `"object":{}`, `"object":null`, 1)} {
		f.Add(seed)
	}
	s := serving(f, offline(), stamp, nil)
	f.Fuzz(func(t *testing.T, body string) {
		got := s.send(t, http.MethodPost, registered, body)
		if got.Code == http.StatusBadRequest && got.Body.Len() > 1 {
			return
		}
		var asked, answered admissionv1.AdmissionReview
		err := errors.Join(json.Unmarshal([]byte(body), &asked), json.Unmarshal(got.Body.Bytes(), &answered))
		if got.Code != http.StatusOK || err != nil || answered.TypeMeta != reviewType || answered.Response.UID != asked.Request.UID {
			t.Errorf("got %d %s (%v), want a 400 with a reason, or a review with the request's UID", got.Code, got.Body, err)
		}
	})
}
