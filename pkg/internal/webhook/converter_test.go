package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// geese renames the field v1 to v2, or back, along with the version.
func geese(group string) *Converter {
	return &Converter{
		Name: "geese", Kind: schema.GroupKind{Group: group, Kind: "Goose"},
		Types: map[string]reflect.Type{"v1": reflect.TypeFor[int](), "v2": reflect.TypeFor[int]()},
		Convert: func(_ context.Context, object []byte, from, to string) ([]byte, error) {
			if bytes.Contains(object, []byte("boom")) {
				panic("boom")
			}
			return bytes.ReplaceAll(object, []byte(from+`"`), []byte(to+`"`)), nil
		},
	}
}

func TestConversionRequests(t *testing.T) {
	s := must(New(offline()))(t)
	s.AddConverter(geese("a.b"))
	const good = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","request":{"uid":"u","desiredAPIVersion":"a.b/v2",
		"objects":[{"apiVersion":"a.b/v1","kind":"Goose","metadata":{"namespace":"n","name":"g"},"v1":1},{"apiVersion":"a.b/v2","kind":"Goose"}]}}`
	for _, tc := range []struct {
		old, with string
		code      int
		text      string
	}{
		{"", "", 200, `"uid":"u","convertedObjects":[{"apiVersion":"a.b/v2","kind":"Goose","metadata":{"namespace":"n","name":"g"},"v2":1},{"apiVersion":"a.b/v2"`},
		{"Goose", "Duck", 200, `"status":"Failure","message":"the webhook has no conversion for \"Duck.a.b\""`},
		{"a.b/v2", "a.b/v3", 200, "geese has no conversion for v3, only for [v1 v2]"},
		{`"v1":1`, `"boom":1`, 200, `converting Goose \"n/g\" from v1 to v2: panic: boom`},
		{"objects", "things", 400, "no request.objects"},
		{"ConversionReview", "AdmissionReview", 400, "must be ConversionReview"},
	} {
		if got := s.send(t, http.MethodPost, "/convert", strings.Replace(good, tc.old, tc.with, 1)); got.Code != tc.code || !strings.Contains(got.Body.String(), tc.text) {
			t.Errorf("got %d %s, want %d with %s", got.Code, got.Body, tc.code, tc.text)
		}
	}
}

func TestConversionIsRegisteredAndKept(t *testing.T) {
	r := newRig(t)
	group, rest := r.namespace+".example.com", r.admin.Discovery().RESTClient()
	const crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	start := func(service string) *replica {
		p := r.replica(service)
		p.AddConverter(geese(group))
		return p.start().settle()
	}
	awaitProblem := func(p *replica, text string) {
		t.Helper()
		clustertest.Eventually(t, "the problem", func() error { return wantError(p.ConverterProblem(geese(group).Kind), text) })
	}
	conversion := func() gjson.Result {
		return gjson.GetBytes(must(rest.Get().AbsPath(crds, "geese."+group).DoRaw(t.Context()))(t), "spec.conversion")
	}
	await := func(path, want string) {
		t.Helper()
		clustertest.Eventually(t, "the CRD's "+path, func() error {
			if got := conversion(); got.Get(path).Str != want {
				return errors.New(got.Raw)
			}
			return nil
		})
	}

	deployed := start("hooks")
	awaitProblem(deployed, "does not serve Goose")
	must(rest.Post().AbsPath(crds).SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, `{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "geese.%s"},
		"spec": {"group": %[1]q, "scope": "Namespaced", "names": {"kind": "Goose", "plural": "geese"}, "versions": [
			{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"v1": {"type": "integer"}}}}},
			{"name": "v2", "served": true, "storage": false, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"v2": {"type": "integer"}}}}}]}
	}`, group)).DoRaw(t.Context()))(t)
	awaitProblem(deployed, "cannot watch CustomResourceDefinition geese.")
	role := must(r.admin.RbacV1().ClusterRoles().Get(t.Context(), r.namespace+"-get", metav1.GetOptions{}))(t)
	// A process that only converts needs nothing on webhook configurations.
	role.Rules = []rbacv1.PolicyRule{{
		APIGroups: []string{crdResource.Group}, Resources: []string{crdResource.Resource}, ResourceNames: []string{"geese." + group}, Verbs: []string{"get", "watch", "patch"},
	}}
	must(r.admin.RbacV1().ClusterRoles().Update(t.Context(), role, metav1.UpdateOptions{}))(t)
	deployed.keeper.poke()
	await("webhook.clientConfig.service.path", "/convert")

	must(rest.Patch(types.MergePatchType).AbsPath(crds, "geese."+group).Body([]byte(`{"spec":{"conversion":null}}`)).DoRaw(t.Context()))(t)
	await("webhook.clientConfig.service.name", "hooks")
	wantQuiet(t, deployed)

	// A developer's process takes the CRD over, and the API server trusts it across a rotation.
	local := start("")
	await("webhook.clientConfig.url", local.opts.URL+"/convert")
	bundle := conversion().Get("webhook.clientConfig.caBundle").Str
	r.ahead.Add(int64(41 * time.Minute))
	local.repass()
	deployed.stop()
	local.repass()
	if conversion().Get("webhook.clientConfig.caBundle").Str == bundle {
		t.Error("the caBundle lacks the next authority")
	}
	r.ahead.Add(int64(trustDelay))
	local.repass()
	clustertest.Eventually(t, "a converted object", func() error {
		got, err := rest.Post().AbsPath("/apis", group, "v2/namespaces", r.namespace, "geese").SetHeader("Content-Type", "application/json").
			Body(fmt.Appendf(nil, `{"apiVersion":"%s/v2","kind":"Goose","metadata":{"generateName":"g-"},"v2":7}`, group)).DoRaw(t.Context())
		if err == nil && gjson.GetBytes(got, "v2").Int() != 7 {
			return fmt.Errorf("got %s", got)
		}
		return err
	})

	// Falling back to no conversion would prune fields.
	local.stop()
	await("strategy", "Webhook")
}
