// Package podmeta_test runs both processes against a real control plane, with the shipped RBAC. The tests share the
// one policy, so they run in turn.
package podmeta_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

const (
	system     = "trimtab-system"
	appID      = "yunikorn.apache.org/app-id"
	queue      = "yunikorn.apache.org/queue"
	stateAware = "yunikorn.apache.org/disable-state-aware"
)

type keys = map[string]string

func TestMain(m *testing.M) { clustertest.Main(m) }

type rig struct {
	*testing.T
	cluster               *localcluster.Cluster
	client                kubernetes.Interface
	warnings              *lines
	namespace, kubeconfig string
}

// install applies the shipped namespace, RBAC and policy, and starts nothing.
func install(t *testing.T) *rig {
	r := &rig{T: t, cluster: clustertest.Shared(t, localcluster.Options{}), warnings: &lines{}}
	admin := r.cluster.Config()
	admin.WarningHandler = r.warnings
	r.client = must(kubernetes.NewForConfig(admin))(t)
	_ = r.client.CoreV1().ConfigMaps(system).Delete(t.Context(), "config-podmeta", metav1.DeleteOptions{}) // The last test's, if any.
	for _, file := range must(config.Required())(t) {
		// The Application controllers' roles are left out: their wildcard read would hide a permission missing here.
		if file.Name < "22" || strings.Contains(file.Name, "podmeta") {
			r.check(r.cluster.Apply(t.Context(), file.Data))
		}
	}
	r.namespace = clustertest.Namespace(t, r.cluster)
	r.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	r.check(os.WriteFile(r.kubeconfig, r.cluster.Kubeconfig(), 0o600))
	return r
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) same(what string, want, got any) {
	r.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// lines collects a log, or the API server's warnings.
type lines struct {
	mu  sync.Mutex
	all []string
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, string(p))
	return len(p), nil
}

func (l *lines) HandleWarningHeader(_ int, _, text string) { _, _ = l.Write([]byte(text)) }

func (l *lines) with(text string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.all), func(line string) bool { return !strings.Contains(line, text) })
}

type process struct {
	*rig
	at   sharedmain.Addresses
	log  *lines
	stop func()
}

func (r *rig) start(name string, definitions ...controller.Definition) *process {
	r.Helper()
	kubeconfig := must(r.cluster.ServiceAccountKubeconfig(r.Context(), system, name))(r.T)
	p := &process{rig: r, log: &lines{}}
	listening, done := make(chan sharedmain.Addresses, 1), make(chan error, 1)
	main := sharedmain.Process{
		Name: name, Config: must(clientcmd.RESTConfigFromKubeConfig(kubeconfig))(r.T), Log: p.log,
		Args:      []string{"--system-namespace", system, "--probe-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--debug-address=0"},
		Listening: func(at sharedmain.Addresses) { listening <- at },
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- main.Run(ctx, definitions...) }()
	select {
	case p.at = <-listening:
	case err := <-done:
		r.Fatalf("starting %s: %v", name, err)
	}
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.Errorf("stopping %s: %v", name, err)
		}
		if r.Failed() {
			r.Logf("the log of %s:\n%s", name, strings.Join(p.log.with(""), ""))
		}
	})
	r.Cleanup(p.stop)
	return p
}

func (p *process) ready() *process {
	p.Helper()
	clustertest.Eventually(p.T, "readiness", func() error {
		_, err := p.fetch(p.at.Probes + "/readyz")
		return err
	})
	return p
}

func (r *rig) controller() *process {
	return r.start("trimtab-controller", podmeta.Controller).ready()
}

func (r *rig) startWebhook() *process {
	return r.start("trimtab-webhook", podmeta.Webhook, podmeta.PolicyWebhook).ready()
}

// webhook returns once the API server calls both handlers, which is a little after they are registered. The policy must
// cover the rig's namespace.
func (r *rig) webhook() *process {
	r.Helper()
	p := r.startWebhook()
	dryRun := []string{metav1.DryRunAll}
	clustertest.Eventually(r.T, "the API server to call the webhook", func() error {
		_, _ = r.client.CoreV1().Pods(r.namespace).Create(r.Context(), newPod("probe", nil, nil), metav1.CreateOptions{DryRun: dryRun})
		_, _ = r.client.CoreV1().ConfigMaps(system).Update(r.Context(), policyOf(nil), metav1.UpdateOptions{DryRun: dryRun})
		if p.metric("trimtab_admission", `"podmeta-admission"`) == 0 || p.metric("trimtab_admission", `"podmeta-policy"`) == 0 {
			return io.ErrNoProgress
		}
		return nil
	})
	return p
}

func (p *process) fetch(address string) (string, error) {
	resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(p.Context(), http.MethodGet, "http://"+address, nil))(p.T))
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}

// metric sums the series that start with name and contain every one of labels.
func (p *process) metric(name string, labels ...string) (sum float64) {
	for line := range strings.Lines(must(p.fetch(p.at.Metrics + "/metrics"))(p.T)) {
		if strings.HasPrefix(line, name) && !slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(line, l) }) {
			sum += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64))(p.T)
		}
	}
	return sum
}

func (p *process) await(least float64, name string, labels ...string) {
	p.Helper()
	clustertest.Eventually(p.T, fmt.Sprint(name, labels, " to reach ", least), func() error {
		if got := p.metric(name, labels...); got < least {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

func policyOf(data keys) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: "config-podmeta"}, Data: data}
}

// tryPolicy limits the policy to the test's namespace, unless it says otherwise: earlier tests' pods linger.
func (r *rig) tryPolicy(data keys) error {
	if data["includeNamespaces"] == "" {
		data["includeNamespaces"] = r.namespace
	}
	_, err := r.client.CoreV1().ConfigMaps(system).Update(r.Context(), policyOf(data), metav1.UpdateOptions{})
	return err
}

func (r *rig) setPolicy(data keys) {
	r.Helper()
	r.check(r.tryPolicy(data))
}

// podmeta runs a subcommand, and requires its exit code and a part of what it prints.
func (r *rig) podmeta(wantCode int, wantText string, args ...string) string {
	r.Helper()
	var out strings.Builder
	args = append([]string{"podmeta"}, append(args, "--kubeconfig", r.kubeconfig)...)
	code := cli.Run(r.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &out})
	if code != wantCode || !strings.Contains(out.String(), wantText) {
		r.Fatalf("trimtab %v: exit %d, %q; want exit %d and %q", args, code, out.String(), wantCode, wantText)
	}
	return strings.TrimSpace(out.String())
}

func (r *rig) wait(args ...string) {
	r.Helper()
	r.podmeta(0, "is applied", append([]string{"wait"}, args...)...)
}

// restricted is for pods in the system namespace, which admits no others.
var restricted = &corev1.SecurityContext{
	RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
}

func newPod(name string, labels, annotations keys) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "busybox"}}},
	}
}

func (r *rig) create(pod *corev1.Pod) *corev1.Pod {
	r.Helper()
	return must(r.client.CoreV1().Pods(r.namespace).Create(r.Context(), pod, metav1.CreateOptions{}))(r.T)
}

func (r *rig) get(name string) *corev1.Pod {
	r.Helper()
	return must(r.client.CoreV1().Pods(r.namespace).Get(r.Context(), name, metav1.GetOptions{}))(r.T)
}

func (r *rig) has(pod *corev1.Pod, labels, annotations keys) {
	r.Helper()
	r.same("the labels of "+pod.Name, labels, pod.Labels)
	r.same("the annotations of "+pod.Name, annotations, pod.Annotations)
}

func (r *rig) annotated(name, key string) (pod *corev1.Pod) {
	r.Helper()
	clustertest.Eventually(r.T, "pod "+name+" to get "+key, func() error {
		if pod = r.get(name); pod.Annotations[key] == "" {
			return fmt.Errorf("it has %v", pod.Annotations)
		}
		return nil
	})
	return pod
}
