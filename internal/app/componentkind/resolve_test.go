package componentkind

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestResolve(t *testing.T) {
	kinds := append(Builtin(), Builtin()...)
	for _, name := range []string{"Service.serving.knative.dev", "Gateway.gateway.networking.k8s.io", "Secret.v3io.example", "Role.iam.example"} {
		kinds = append(kinds, Kind{GroupKind: schema.ParseGroupKind(name), Namespaced: true})
	}
	index := NewIndex(kinds)
	for _, tc := range []struct {
		group, kind, want string
		adoptable         bool
		err               error
	}{
		{group: "", kind: "Service", want: "Service", adoptable: true},
		{group: "v1", kind: "Service", want: "Service", adoptable: true},
		{group: "V1beta1", kind: "Service", want: "Service", adoptable: true},
		{group: "v1.0", kind: "Service", want: "Service", adoptable: true},
		{group: "apps/v1", kind: "Deployment", want: "Deployment.apps", adoptable: true},
		{group: "serving.knative.dev/v1", kind: "Service", want: "Service.serving.knative.dev", adoptable: true},

		{group: "core", kind: "Secret", want: "Secret"},
		{group: "core/v1", kind: "Service", want: "Service"},
		{group: "rbac", kind: "Role", want: "Role.rbac.authorization.k8s.io"},
		{group: "rbac.authorization", kind: "Role", want: "Role.rbac.authorization.k8s.io"},
		{group: "v1", kind: "Job", want: "Job.batch"},
		{group: "extensions/v1beta1", kind: "Ingress", want: "Ingress.networking.k8s.io"},
		{group: "rbac.authorization.k8s.io", kind: "ServiceAccount", want: "ServiceAccount"},
		{group: "Apps", kind: "Deployment", want: "Deployment.apps"},
		{group: "apps", kind: "deployment", want: "Deployment.apps"},
		{group: "networking.k8s.io", kind: "NetworkPolicies", want: "NetworkPolicy.networking.k8s.io"},
		{group: "rbac.authorization.k8s.io", kind: "ClusterRole", want: "ClusterRole.rbac.authorization.k8s.io"},
		// The old rule took this group for a version, and looked at core Secrets.
		{group: "v3io.example", kind: "Secret", want: "Secret.v3io.example"},

		{group: "apps", kind: "Service", err: ErrAmbiguous},
		{group: "networking.istio.io", kind: "Gateway", err: ErrUnknown},
		{group: "batch.volcano.sh", kind: "Job", err: ErrUnknown},
		{group: "apps", kind: "", err: ErrUnknown},
	} {
		got, err := index.Resolve(tc.group, tc.kind)
		if !errors.Is(err, tc.err) || got.Kind.String() != tc.want || got.Adoptable != tc.adoptable {
			t.Errorf("Resolve(%q, %q) = %v, adoptable %t, %v; want %s, %t, %v",
				tc.group, tc.kind, got.Kind, got.Adoptable, err, tc.want, tc.adoptable, tc.err)
		}
	}
}

// A typed client's getter takes a namespace exactly when its kind is namespaced.
func TestBuiltinAgreesWithClientGo(t *testing.T) {
	want := map[string]bool{"CustomResourceDefinition.apiextensions.k8s.io": false, "APIService.apiregistration.k8s.io": false}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		if !strings.HasSuffix(group.Name, "V1") {
			continue
		}
		for getter := range group.Type.Out(0).Methods() {
			get, ok := getter.Type.Out(0).MethodByName("Get")
			if !ok || getter.Name == "RESTClient" {
				continue
			}
			gvks, _, err := scheme.Scheme.ObjectKinds(reflect.New(get.Type.Out(0).Elem()).Interface().(runtime.Object))
			if err != nil {
				t.Fatal(err)
			}
			want[gvks[0].GroupKind().String()] = getter.Type.NumIn() == 1
		}
	}
	got := map[string]bool{}
	for _, kind := range Builtin() {
		got[kind.String()] = kind.Namespaced
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("which kinds are namespaced (-want +got):\n%s", diff)
	}
}
