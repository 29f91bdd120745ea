package webhook

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

const component = "demo"

var configMaps = []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("ConfigMap")}

func allow(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Allowed: true}
}

func stamp(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{
		Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op":"add","path":"/data","value":{"stamped":"yes"}}]`),
	}
}

func deny(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusForbidden, Message: "not today"}}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// rig is a namespace of the shared cluster. Its replicas act as a user with no permissions but those of grant.
type rig struct {
	t         *testing.T
	config    *rest.Config
	admin     kubernetes.Interface
	namespace string
	name      string // of the configurations
	ahead     atomic.Int64
}

func newBareRig(t *testing.T) *rig {
	t.Parallel()
	cluster := clustertest.Shared(t, localcluster.Options{NoControllers: true})
	r := &rig{t: t, config: rest.CopyConfig(cluster.Config()), namespace: clustertest.Namespace(t, cluster)}
	r.config.QPS = -1
	r.admin, r.name = must(kubernetes.NewForConfig(r.config))(t), ConfigurationName(component, r.namespace)
	return r
}

func newRig(t *testing.T) *rig {
	r := newBareRig(t)
	r.grant("get", "watch", "create", "patch", "update")
	return r
}

// grant gives verbs on the objects that the manual lists.
func (r *rig) grant(verbs ...string) {
	ctx, rbac := r.t.Context(), r.admin.RbacV1()
	meta := metav1.ObjectMeta{Name: r.namespace + "-" + verbs[0]}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: r.namespace}}
	must(rbac.Roles(r.namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{SecretName(component)}, Verbs: verbs,
	}}}, metav1.CreateOptions{}))(r.t)
	must(rbac.RoleBindings(r.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
	}, metav1.CreateOptions{}))(r.t)
	must(rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{registrationv1.GroupName}, ResourceNames: []string{r.name, firstPrefix + r.name}, Verbs: verbs,
		Resources: []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"},
	}}}, metav1.CreateOptions{}))(r.t)
	must(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
	}, metav1.CreateOptions{}))(r.t)
}

// hook handles the rig's ConfigMaps that have the label of its name.
func (r *rig) hook(name string, mutating bool, admit admitFunc) *Hook {
	return &Hook{
		Name: name, Mutating: mutating, Kinds: configMaps, Admit: admit,
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.namespace}},
		ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{"hook": name}},
	}
}

// submit dry-runs a ConfigMap past the named hook.
func (r *rig) submit(hook string) (*corev1.ConfigMap, error) {
	return r.admin.CoreV1().ConfigMaps(r.namespace).Create(r.t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{"hook": hook}}},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (r *rig) stamped(hook string) error {
	got, err := r.submit(hook)
	if err == nil && got.Data["stamped"] != "yes" {
		return fmt.Errorf("%s did not stamp the object", hook)
	}
	return err
}

func (r *rig) awaitRefusal(hook, text string) {
	r.t.Helper()
	clustertest.Eventually(r.t, "a refusal by "+hook, func() error {
		_, err := r.submit(hook)
		return wantError(err, text)
	})
}

func wantError(err error, text string) error {
	if got := fmt.Sprint(err); err == nil || !strings.Contains(got, text) {
		return fmt.Errorf("got the error %s, want one with %q", got, text)
	}
	return nil
}

func (r *rig) mutating() *registrationv1.MutatingWebhookConfiguration {
	return must(r.admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.t.Context(), r.name, metav1.GetOptions{}))(r.t)
}

func (r *rig) validating() *registrationv1.ValidatingWebhookConfiguration {
	return must(r.admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(r.t.Context(), r.name, metav1.GetOptions{}))(r.t)
}

// replica is a Server on the rig's clock, whose requests are counted.
type replica struct {
	*Server
	rig                     *rig
	logs                    *observer.ObservedLogs
	writes, passes, watches atomic.Int64
	stop                    func()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// replica registers by URL if service is empty.
func (r *rig) replica(service string, hooks ...*Hook) *replica {
	core, logs := observer.New(zap.InfoLevel)
	p := &replica{rig: r, logs: logs}
	config := rest.CopyConfig(r.config)
	config.Impersonate.UserName = r.namespace
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			switch {
			case req.Method != http.MethodGet:
				p.writes.Add(1)
			case req.URL.Query().Has("watch"):
				p.watches.Add(1)
			case strings.HasSuffix(req.URL.Path, "/secrets/"+SecretName(component)):
				p.passes.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	opts := Options{
		Client: must(kubernetes.NewForConfig(config))(r.t), Dynamic: must(dynamic.NewForConfig(config))(r.t),
		Namespace: r.namespace, Component: component, Service: service,
		Listener: must(new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0"))(r.t), Logger: zap.New(core),
	}
	if service == "" {
		opts.URL = "https://" + opts.Listener.Addr().String()
	}
	p.Server = must(New(opts))(r.t)
	// The API server goes by the real time, so the rig's clock must stay within clockSkew of it when an authority is made.
	p.keeper.certs.lifetime = time.Hour
	p.keeper.pace.SetLimit(100) // the tests ask for many passes
	p.keeper.now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	for _, hook := range hooks {
		if err := p.Add(hook, nil); err != nil {
			r.t.Fatal(err)
		}
	}
	return p
}

type inheritedKey struct{}

func (p *replica) start() *replica {
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), inheritedKey{}, "inherited"))
	done := make(chan error)
	go func() { done <- p.Run(ctx) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			p.rig.t.Error("Run:", err)
		}
	})
	p.rig.t.Cleanup(p.stop)
	return p
}

// settle waits until the replica is ready and has made a whole pass since the call.
func (p *replica) settle() *replica {
	p.rig.t.Helper()
	clustertest.Eventually(p.rig.t, "readiness", p.Problem)
	p.repass()
	return p
}

func (p *replica) repass() {
	p.rig.t.Helper()
	for range 2 {
		before := p.passes.Load()
		p.keeper.poke()
		clustertest.Eventually(p.rig.t, "a pass", func() error {
			if p.passes.Load() == before {
				return fmt.Errorf("there have been %d", before)
			}
			return nil
		})
	}
}

// wantQuiet fails if the replicas go on writing, or cannot keep their watches open.
func wantQuiet(t *testing.T, replicas ...*replica) {
	t.Helper()
	for _, p := range replicas {
		p.settle()
	}
	for _, p := range replicas {
		before := p.writes.Load() + p.watches.Load()
		if got := p.settle().writes.Load() + p.watches.Load() - before; got != 0 {
			t.Errorf("a settled replica made %d writes and new watches", got)
		}
	}
}

// logged picks the log entries whose error has text in it.
func logged(text string) func(observer.LoggedEntry) bool {
	return func(e observer.LoggedEntry) bool { return strings.Contains(fmt.Sprint(e.ContextMap()["error"]), text) }
}
