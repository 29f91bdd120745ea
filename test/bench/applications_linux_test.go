package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
)

var (
	applicationCounts = flag.String("applications", "1000,10000", "how many Applications each run of BenchmarkApplications has")
	controllerDebug   = flag.String("controller-debug-address", "127.0.0.1:0", "where BenchmarkApplications' controller serves its profiles")
)

const perNamespace = 100

// BenchmarkApplications starts bin/controller, under its own roles, on Applications that each have an exposed
// webservice and a worker. It reports the time until all are applied, and the CPU and memory of the controller with
// its render workers: the sum of their proportional set sizes, at its peak.
func BenchmarkApplications(b *testing.B) {
	binary := filepath.Join(binaries, "controller")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../../cmd/controller").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for text := range strings.SplitSeq(*applicationCounts, ",") {
		n, err := strconv.Atoi(text)
		check(b, err)
		b.Run(text, func(b *testing.B) {
			on := newCluster(b)
			applied := on.createApplications(b, n)
			began := time.Now()
			controller := on.startController(b, binary)
			var peak float64
			for waiting := true; waiting; {
				select {
				case err := <-applied:
					check(b, err)
					waiting = false
				case <-time.After(time.Second):
				}
				peak = max(peak, mebibytes(b, controller.Process.Pid))
			}
			b.ReportMetric(float64(time.Since(began)), "ns/op")
			// The last statuses still cause a run each.
			for range 20 {
				time.Sleep(250 * time.Millisecond)
				peak = max(peak, mebibytes(b, controller.Process.Pid))
			}
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(cpuSeconds(b, controller.Process.Pid)*1e9, "cpu-ns/op")
		})
	}
}

// createApplications installs Trimtab and n Applications. The channel tells when every one has been applied.
func (c *cluster) createApplications(b *testing.B, n int) <-chan error {
	files, err := config.Required()
	check(b, err)
	manifests := [][]byte{[]byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: tenants},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:aggregate-to-edit"}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}`),
		[]byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: tenants-view},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:aggregate-to-view"}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}`)}
	for _, file := range files {
		manifests = append(manifests, file.Data)
	}
	check(b, c.Apply(b.Context(), manifests...))
	client, err := versioned.NewForConfig(c.Config())
	check(b, err)
	forEach(b, n/perNamespace, func(ctx context.Context, namespace string) error {
		_, err := c.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
		if err == nil {
			_, err = c.client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		}
		for i := 0; err == nil && i < perNamespace; i++ {
			_, err = client.TrimtabV1alpha1().Applications(namespace).Create(ctx, shop(fmt.Sprint("shop-", i)), metav1.CreateOptions{})
		}
		return err
	})

	all := client.TrimtabV1alpha1().Applications(metav1.NamespaceAll)
	list, err := all.List(b.Context(), metav1.ListOptions{Limit: 1})
	check(b, err)
	applied := make(chan error, 1)
	go func() {
		seen := map[cache.ObjectName]bool{}
		_, err := watchtools.Until(b.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: all.Watch}, func(e watch.Event) (bool, error) {
			if app, ok := e.Object.(*v1alpha1.Application); ok && app.Status.CurrentRevision != "" && app.Status.MemberCount == 3 {
				seen[cache.MetaObjectToName(app)] = true
			}
			return len(seen) == n, nil
		})
		applied <- err
	}()
	return applied
}

func shop(name string) *v1alpha1.Application {
	properties := func(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }
	return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ApplicationSpec{Components: []v1alpha1.Component{
		{
			Name: "web", Type: "webservice", Properties: properties(`{"image":"example.com/web:1.27","ports":[{"port":80,"expose":true}]}`),
			Traits: []v1alpha1.Trait{{Type: "scaler", Properties: properties(`{"replicas":2}`)}},
		},
		{Name: "mail", Type: "worker", Properties: properties(`{"image":"example.com/mail:3.1","env":[{"name":"SHOP","value":"` + name + `"}]}`)},
	}}}
}

func (c *cluster) startController(b *testing.B, binary string) *exec.Cmd {
	kubeconfig, err := c.ServiceAccountKubeconfig(b.Context(), "trimtab-system", "trimtab-controller")
	check(b, err)
	path := filepath.Join(b.TempDir(), "kubeconfig")
	check(b, os.WriteFile(path, kubeconfig, 0o600))
	cmd := exec.CommandContext(b.Context(), binary, "--kubeconfig", path, "--log-level=warn",
		"--probe-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--debug-address="+*controllerDebug)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

var pss = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB`)

// withChildren returns a process's ID, and then those of its children.
func withChildren(b *testing.B, pid int) []string {
	pids := []string{strconv.Itoa(pid)}
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	check(b, err)
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), "\nPPid:\t"+pids[0]+"\n") {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

// cpuSeconds sums the processor time of a process and its children, whether they still run or not.
func cpuSeconds(b *testing.B, pid int) (total float64) {
	const ticksPerSecond = 100
	for _, pid := range withChildren(b, pid) {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		_, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) >= 15 {
			for _, field := range fields[11:15] { // utime, stime, cutime and cstime
				ticks, err := strconv.ParseFloat(field, 64)
				check(b, err)
				total += ticks / ticksPerSecond
			}
		}
	}
	return total
}

// mebibytes sums the proportional set sizes of a process and its children, so their shared program counts once.
func mebibytes(b *testing.B, pid int) (total float64) {
	for i, pid := range withChildren(b, pid) {
		rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
		if match := pss.FindSubmatch(rollup); match != nil {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
			total += kibibytes / 1024
		} else if i == 0 {
			b.Fatal("the controller has ended")
		}
	}
	return total
}
