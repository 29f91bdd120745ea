package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

func TestWatchJSONAgreesWithClientGo(t *testing.T) {
	event := func(kind watch.EventType, fields string) string {
		return fmt.Sprintf(`{"type":%q,"object":{"apiVersion":"v1","kind":"ConfigMap",%s}}`+"\n", kind, fields)
	}
	added := event(watch.Added, `"metadata":{"name":"a"},"data":{"key":"one\ntwo"}`)
	for name, tc := range map[string]struct {
		stream string
		events int
	}{
		"changes":      {added + event(watch.Modified, `"metadata":{"name":"a"},"Data":{"x":"y"}`) + event(watch.Deleted, `"metadata":{"name":"a"}`), 3},
		"a bookmark":   {event(watch.Bookmark, `"metadata":{"resourceVersion":"7"}`), 1},
		"a large one":  {event(watch.Added, `"data":{"key":"`+strings.Repeat("x", 1<<20)+`"}`) + added, 2},
		"cut short":    {added + added[:40], 1},
		"expired":      {`{"object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410},"type":"ERROR"}` + "\n", 1},
		"a wrong type": {event(watch.Added, `"data":7`) + added, 1},
		"no event":     {"{}\n" + added, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, tc.stream)
			}))
			defer server.Close()
			client, err := JSONClient(&rest.Config{Host: server.URL}, server.Client())
			if err != nil {
				t.Fatal(err)
			}
			collect := func(w watch.Interface, err error) (events []watch.Event) {
				if err != nil {
					t.Fatal(err)
				}
				for e := range w.ResultChan() {
					if status, ok := e.Object.(*metav1.Status); ok {
						e.Object = &metav1.Status{Code: status.Code, Reason: status.Reason}
					}
					events = append(events, e)
				}
				return events
			}
			want, got := collect(client.Get().Watch(t.Context())), collect(WatchJSON(t.Context(), client.Get(), &corev1.ConfigMap{}))
			if diff := cmp.Diff(want, got); diff != "" || len(got) != tc.events {
				t.Errorf("got %d events, want %d (-client-go +ours):\n%s", len(got), tc.events, diff)
			}
		})
	}
}
