package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type recording struct{ writes []Write }

func (*recording) Controller() string { return "test" }
func (*recording) MayWrite() error    { return nil }
func (r *recording) Wrote(w Write)    { r.writes = append(r.writes, w) }

type replying func() (*http.Response, error)

func (r replying) RoundTrip(*http.Request) (*http.Response, error) { return r() }

func TestWhatARequestIsRecordedAs(t *testing.T) {
	const pods, object = "/api/v1/namespaces/n/pods", `{"metadata":{"name":"p","uid":"u","resourceVersion":"7"}}`
	pod := func(name, subresource string) Target {
		return Target{schema.GroupVersionResource{Version: "v1", Resource: "pods"}, "n", name, subresource}
	}
	for name, tc := range map[string]struct {
		method, path, sent string
		code               int
		reply, verb        string
		want               []Write
	}{
		"generated name": {"POST", pods, "", 201, object, "create", []Write{{Target: pod("p", ""), Effect: Stored, UID: "u", ResourceVersion: "7"}}},
		"last finalizer": {"PATCH", pods + "/p", "", 200, strings.Replace(object, `"uid"`, `"deletionTimestamp":"2020-01-01T00:00:00Z","uid"`, 1), "patch",
			[]Write{{Target: pod("p", ""), Effect: Gone, UID: "u", ResourceVersion: "7"}}},
		"delete with a Status": {"DELETE", pods + "/p", "", 200, `{"kind":"Status","details":{"uid":"u"}}`, "delete", []Write{{Target: pod("p", ""), Effect: Gone, UID: "u"}}},
		"graceful delete": {"DELETE", pods + "/p", "", 200, strings.Replace(object, `"uid"`, `"deletionTimestamp":"2020-01-01T00:00:00Z","deletionGracePeriodSeconds":30,"uid"`, 1), "delete",
			[]Write{{Target: pod("p", ""), Effect: Deleted, UID: "u", ResourceVersion: "7"}}},
		"whole collection": {"DELETE", pods, "", 200, `{"kind":"PodList"}`, "deletecollection", []Write{{Target: pod("", "")}}},
		"eviction":         {"POST", pods + "/p/eviction", "", 201, `{"kind":"Status"}`, "create", []Write{{Target: pod("p", "eviction")}}},
		"server timeout":   {"PUT", pods + "/p/status", "", 504, "", "update", []Write{{Target: pod("p", "status")}}},
		"no reply":         {"POST", pods, "", 0, "", "create", []Write{{Target: pod("", "")}}},
		"namespace status": {"PUT", "/api/v1/namespaces/n/status", "", 500, "", "update",
			[]Write{{Target: Target{schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "", "n", "status"}}}},
		"conflict":       {"PUT", pods + "/p", "", 409, "", "update", nil},
		"dry run":        {"POST", pods + "?dryRun=All", "", 201, object, "create", nil},
		"dry-run delete": {"DELETE", pods + "/p", `{"dryRun":["All"]}`, 200, object, "delete", nil},
		"access review":  {"POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", "", 500, "", "create", nil},
		"list":           {"GET", pods, "", 200, "", "list", nil},
		"discovery":      {"GET", "/apis/apps/v1", "", 200, "", "get", nil},
	} {
		t.Run(name, func(t *testing.T) {
			var verb string
			rt := &transport{prefix: "/proxy", count: func(_, v string, _ int) { verb = v }, next: replying(func() (*http.Response, error) {
				if tc.code == 0 {
					return nil, errors.New("reset")
				}
				return &http.Response{StatusCode: tc.code, Body: io.NopCloser(strings.NewReader(tc.reply))}, nil
			})}
			caller := &recording{}
			req, err := http.NewRequestWithContext(context.WithValue(t.Context(), CallerKey{}, caller), tc.method, "https://server/proxy"+tc.path, strings.NewReader(tc.sent))
			if err != nil {
				t.Fatal(err)
			}
			if resp, err := rt.RoundTrip(req); err == nil {
				defer resp.Body.Close()
				if body, _ := io.ReadAll(resp.Body); string(body) != tc.reply {
					t.Errorf("the caller read %q, want the whole reply", body)
				}
			}
			if diff := cmp.Diff(tc.want, caller.writes, cmpopts.IgnoreFields(Write{}, "Cluster")); diff != "" || verb != tc.verb {
				t.Errorf("verb = %q, want %q; writes (-want +got):\n%s", verb, tc.verb, diff)
			}
		})
	}
}
