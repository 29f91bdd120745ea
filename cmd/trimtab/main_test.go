package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// asCommand makes the test binary the command itself.
const asCommand = "TRIMTAB_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

type command struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func trimtab(t *testing.T, args ...string) *command {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	c := &command{Cmd: exec.CommandContext(t.Context(), self, args...)}
	c.Env, c.Stdout, c.Stderr = append(os.Environ(), asCommand+"=1"), &c.stdout, &c.stderr
	return c
}

func needsCluster(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
}

func TestDemo(t *testing.T) {
	needsCluster(t)
	dir := t.TempDir()
	demo := trimtab(t, "demo", "--dir", dir)
	if err := demo.Run(); err != nil {
		t.Fatalf("%v\n%s%s", err, &demo.stdout, &demo.stderr)
	}
	for _, want := range []string{"Ready=False  2/3", "Ready=True  3/3", "Service/wiki-web selects 1 of 3 pods", "production  api-v1  3 x api:1.0", "annotation yunikorn.apache.org/queue=root.batch", "app-id=monthly-report", `controller="application"`} {
		if !strings.Contains(demo.stdout.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &demo.stdout)
		}
	}
	for _, program := range []string{"trimtab-controller", "trimtab-webhook"} {
		log, err := os.ReadFile(filepath.Join(dir, program+".log"))
		if text := strings.ToLower(string(log)); err != nil || strings.Contains(text, "forbidden") || strings.Contains(text, "\terror\t") {
			t.Errorf("the log of %s (%v) shows trouble under the shipped RBAC:\n%s", program, err, log)
		}
	}
}

// up runs the command until its kubeconfig appears. The returned function interrupts it.
func up(t *testing.T, dir string, args ...string) (kubernetes.Interface, func()) {
	t.Helper()
	needsCluster(t)
	c, kubeconfig := trimtab(t, append([]string{"up", "--dir", dir}, args...)...), filepath.Join(dir, "kubeconfig")
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	clustertest.Eventually(t, "the kubeconfig", func() error { _, err := os.Stat(kubeconfig); return err })
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		t.Fatal(err)
	}
	return client, func() {
		t.Helper()
		if err := c.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		if err := c.Wait(); err != nil || c.stdout.String() != "export KUBECONFIG="+shellescape.Quote(kubeconfig)+"\n" {
			t.Errorf("exit: %v\n%s%s", err, &c.stdout, &c.stderr)
		}
		if _, err := os.Stat(kubeconfig); err == nil {
			t.Error("the kubeconfig outlived its cluster")
		}
	}
}

func refuses(t *testing.T, want string, args ...string) {
	t.Helper()
	c := trimtab(t, args...)
	if _ = c.Run(); c.ProcessState.ExitCode() != 2 || !strings.Contains(c.stderr.String(), want) {
		t.Errorf("%v: exit %d with %q, want 2 and %q", args, c.ProcessState.ExitCode(), &c.stderr, want)
	}
}

func TestUpServesOnceItsKubeconfigIsThere(t *testing.T) {
	dir := t.TempDir()
	client, interrupt := up(t, dir, "--targets", "1")
	target := filepath.Join(dir, "target-1", "kubeconfig")
	file, _ := os.ReadFile(target)
	secret, err := client.CoreV1().Secrets("default").Get(t.Context(), "target-1", metav1.GetOptions{})
	if err != nil || len(file) == 0 || !strings.HasSuffix(string(file), string(secret.Data["kubeconfig"])) {
		t.Errorf("%s does not lead where the Target's Secret does (%v)", target, err)
	}
	pod, err := client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", Labels: map[string]string{"applicationId": "legacy"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}, metav1.CreateOptions{})
	if err != nil || pod.Annotations["yunikorn.apache.org/app-id"] != "legacy" {
		t.Errorf("the first pod has the annotations %v (%v), want its ID", pod.Annotations, err)
	}
	refuses(t, "in use by another run", "up", "--dir", dir)
	interrupt()
	if _, err := os.Stat(target); err == nil {
		t.Error("the Target's kubeconfig outlived its cluster")
	}

	client, interrupt = up(t, dir, "--bare")
	if _, err := client.CoreV1().Namespaces().Get(t.Context(), "trimtab-system", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a bare cluster has Trimtab's namespace (%v)", err)
	}
	interrupt()
}

func TestUpLeavesAUsersKubeconfigAlone(t *testing.T) {
	dir := t.TempDir()
	theirs := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(theirs, []byte("current-context: production"), 0o600); err != nil {
		t.Fatal(err)
	}
	refuses(t, "was not written by trimtab", "up", "--dir", dir)
	if content, err := os.ReadFile(theirs); err != nil || string(content) != "current-context: production" {
		t.Errorf("the file now holds %q (%v)", content, err)
	}
	refuses(t, "--dir is needed", "up")
}
