//go:build unix

package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// localRun is make run, in a process group of its own as in a terminal.
type localRun struct {
	t                          *testing.T
	cmd                        *exec.Cmd
	exited                     chan struct{}
	dir, temp, log, kubeconfig string
	config                     *rest.Config
	// deprived is set once the controller has lost permissions on purpose.
	deprived bool
}

func startRun(term *terminal) *localRun {
	t := term.t
	t.Helper()
	r := &localRun{
		t: t, cmd: term.command("exec make run"), exited: make(chan struct{}), dir: term.dir,
		temp: t.TempDir(), log: filepath.Join(t.TempDir(), "log"), kubeconfig: filepath.Join(term.dir, "bin", "kubeconfig"),
	}
	log, err := os.Create(r.log)
	must(t, err)
	defer log.Close()
	r.cmd.Stdout, r.cmd.Stderr = log, log
	// The user's own cluster and namespace must play no part.
	r.cmd.Env = append(r.cmd.Env, "TMPDIR="+r.temp, "KUBECONFIG="+filepath.Join(r.temp, "absent"), "SYSTEM_NAMESPACE=knative-serving")
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.cmd.Cancel = func() error { return syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }
	must(t, r.cmd.Start())
	go func() { _ = r.cmd.Wait(); close(r.exited) }()
	t.Cleanup(func() {
		<-r.exited
		if t.Failed() {
			t.Logf("make run printed:\n%s", r.output())
		}
	})
	r.await("export KUBECONFIG=")
	r.config, err = clientcmd.BuildConfigFromFlags("", r.kubeconfig)
	must(t, err)
	return r
}

func (r *localRun) output() string {
	content, _ := os.ReadFile(r.log)
	return string(content)
}

// await is patient, since make run compiles first.
func (r *localRun) await(text string) {
	r.t.Helper()
	for deadline := time.After(8 * time.Minute); !strings.Contains(r.output(), text); {
		select {
		case <-r.exited:
			r.t.Fatalf("make run ended before it printed %q", text)
		case <-deadline:
			r.t.Fatalf("make run did not print %q", text)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

var complaint = regexp.MustCompile(`(?im)^.*(forbidden|\t(warn|error)\t|^localrun:).*$`)

func (r *localRun) checkQuiet() {
	r.t.Helper()
	if lines := complaint.FindAllString(r.output(), -1); lines != nil && !r.deprived {
		r.t.Errorf("make run complained:\n%s", strings.Join(lines, "\n"))
	}
}

// interrupt presses Ctrl-C, and checks that the controller lacked no permission and that nothing is left.
func (r *localRun) interrupt() {
	t := r.t
	t.Helper()
	r.checkQuiet()
	must(t, syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT))
	select {
	case <-r.exited:
	case <-time.After(2 * time.Minute):
		t.Fatal("make run goes on after Ctrl-C")
	}
	if err := syscall.Kill(-r.cmd.Process.Pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("a process outlives make run: %v", err)
	}
	if !strings.Contains(r.output(), "\tStopped") {
		t.Error("the controller did not stop in order")
	}
	if _, err := kubernetes.NewForConfigOrDie(r.config).ServerVersion(); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("asking the API server after Ctrl-C: %v, want a refused connection", err)
	}
	if _, err := os.Stat(r.kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the kubeconfig is left: %v", err)
	}
	if left, err := os.ReadDir(r.temp); err != nil || len(left) > 0 {
		t.Errorf("temporary files are left: %v, %v", left, err)
	}
}

// checkLifecycle takes the tutorial's Website through its life, with the controller acting as its ServiceAccount.
func checkLifecycle(t *testing.T, r *localRun) {
	t.Helper()
	ctx, client := t.Context(), kubernetes.NewForConfigOrDie(r.config)
	deployments := client.AppsV1().Deployments("default")
	websites := dynamic.NewForConfigOrDie(r.config).
		Resource(schema.GroupVersionResource{Group: "web.example.com", Version: "v1alpha1", Resource: "websites"}).Namespace("default")
	awaitReplicas := func(want int32) {
		t.Helper()
		clustertest.Eventually(t, fmt.Sprint(want, " ready replicas"), func() error {
			d, err := deployments.Get(ctx, "sample-website", metav1.GetOptions{})
			if err == nil && d.Status.ReadyReplicas != want {
				err = fmt.Errorf("it has %d", d.Status.ReadyReplicas)
			}
			return err
		})
	}
	awaitReplicas(2)
	// The example is of v1alpha1, and was stored only once the webhooks were registered.
	cache, err := dynamic.NewForConfigOrDie(r.config).Resource(schema.GroupVersionResource{Group: "web.example.com", Version: "v1", Resource: "caches"}).
		Namespace("default").Patch(ctx, "sample", types.MergePatchType, []byte(`{"spec":{"eviction":"lru"}}`), metav1.PatchOptions{})
	must(t, err)
	if got := fmt.Sprint(cache.Object["spec"], cache.GetLabels()); got != "map[eviction:lru image:nginx:1.27] map[tier:standard]" {
		t.Errorf("the Cache in v1 has %s", got)
	}
	if _, err := websites.Patch(ctx, "sample", types.MergePatchType, []byte(`{"spec":{"replicas":-1}}`), metav1.PatchOptions{}); !apierrors.IsInvalid(err) {
		t.Errorf("setting replicas to -1: %v, want the regenerated CRD to refuse it", err)
	}
	_, err = websites.Patch(ctx, "sample", types.MergePatchType, []byte(`{"spec":{"replicas":3}}`), metav1.PatchOptions{})
	must(t, err)
	awaitReplicas(3)
	must(t, deployments.Delete(ctx, "sample-website", metav1.DeleteOptions{}))
	awaitReplicas(3)

	must(t, websites.Delete(ctx, "sample", metav1.DeleteOptions{}))
	r.await("Website default/sample: deleted")
	clustertest.Eventually(t, "only the Cache's Deployment to be left", func() error {
		list, err := deployments.List(ctx, metav1.ListOptions{})
		if err == nil && (len(list.Items) != 1 || list.Items[0].Name != "sample-cache") {
			err = fmt.Errorf("there are %d", len(list.Items))
		}
		return err
	})

	checkOwnDeployment(t, r, client)
	r.checkQuiet()

	// All that proves the RBAC only if the controller is held to it.
	r.deprived = true
	must(t, client.RbacV1().ClusterRoleBindings().Delete(ctx, "website-controller-cache", metav1.DeleteOptions{}))
	clustertest.Eventually(t, "the controller to be refused", func() error {
		if strings.Contains(r.output(), "is forbidden") {
			return nil
		}
		return errors.Join(errors.New("it has not been"), deployments.Delete(ctx, "sample-cache", metav1.DeleteOptions{}))
	})
}

// checkOwnDeployment has the server validate the Deployment that make run leaves out.
func checkOwnDeployment(t *testing.T, r *localRun, client kubernetes.Interface) {
	t.Helper()
	manifest, err := os.ReadFile(filepath.Join(r.dir, "config", "500-controller.yaml"))
	must(t, err)
	var warnings strings.Builder
	const restricted = `{"metadata":{"labels":{"pod-security.kubernetes.io/warn":"restricted"}}}`
	_, err = client.CoreV1().Namespaces().Patch(t.Context(), "website-controller", types.MergePatchType, []byte(restricted), metav1.PatchOptions{})
	must(t, err)
	config := rest.CopyConfig(r.config)
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	must(t, kubernetes.NewForConfigOrDie(config).AppsV1().RESTClient().Post().Namespace("website-controller").Resource("deployments").
		Param("dryRun", "All").Param("fieldValidation", "Strict").SetHeader("Content-Type", "application/yaml").Body(manifest).Do(t.Context()).Error())
	if warnings.Len() > 0 {
		t.Errorf("the controller's Deployment draws warnings:\n%s", &warnings)
	}
}
