package realcluster

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// converters is the conversion webhook of a control plane. Its address stays, as the CRDs do from row to row, and the
// newest row's converters answer.
type converters struct {
	find   atomic.Pointer[func(schema.GroupKind) *webhook.Converter]
	start  sync.Once
	server *httptest.Server
}

// register returns obj, or if that is the CRD of a kind with a converter, a copy that leads here.
func (c *converters) register(obj *object) *object {
	group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
	if obj.GroupVersionKind() != objects.CRDKind || (*c.find.Load())(schema.GroupKind{Group: group, Kind: kind}) == nil {
		return obj
	}
	c.start.Do(func() {
		c.server = serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = webhook.ServeConversion(w, r, *c.find.Load()) // The API server passes an error on to the row.
		}))
	})
	obj = obj.DeepCopy()
	obj.Object["spec"].(map[string]any)["conversion"] = map[string]any{"strategy": "Webhook", "webhook": map[string]any{
		"conversionReviewVersions": []any{"v1"},
		"clientConfig":             map[string]any{"url": c.server.URL, "caBundle": base64.StdEncoding.EncodeToString(bundleOf(c.server))},
	}}
	return obj
}
