package bench

import (
	"cmp"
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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
)

var (
	applicationCounts = flag.String("applications", "1000,10000", "how many Applications BenchmarkApplications has")
	controllerDebug   = flag.String("controller-debug-address", "127.0.0.1:0", "where the bundled controller serves its profiles")
	programs          = flag.String("programs", "", "a folder with the controller and trimtab to measure, in place of building them")
)

const perNamespace = 100

// BenchmarkApplications starts bin/controller, under its own roles, on Applications that each have an exposed
// webservice and a worker. It reports the time until all are applied, and the CPU and memory of the controller with
// its render workers: the sum of their proportional set sizes, at its peak.
func BenchmarkApplications(b *testing.B) {
	for text := range strings.SplitSeq(*applicationCounts, ",") {
		n, err := strconv.Atoi(text)
		check(b, err)
		b.Run(text, func(b *testing.B) {
			on := newCluster(b)
			program(b, "controller")
			applied := on.createApplications(b, n)
			began := time.Now()
			controller := on.startController(b)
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
			// The last statuses still cause a reconcile each.
			for range 20 {
				time.Sleep(250 * time.Millisecond)
				peak = max(peak, mebibytes(b, controller.Process.Pid))
			}
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(cpuSeconds(b, controller.Process.Pid)*1e9, "cpu-ns/op")
		})
	}
}

// program returns the path of one of those under cmd.
func program(b *testing.B, name string) string {
	path := filepath.Join(cmp.Or(*programs, binaries), name)
	if _, err := os.Stat(path); err != nil && *programs == "" {
		if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", path, "../../cmd/"+name).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
	}
	return path
}

// install installs Trimtab, and lets every ServiceAccount edit.
func (c *cluster) install(b *testing.B) versioned.Interface {
	files, err := config.Required()
	check(b, err)
	for _, file := range files {
		check(b, c.Apply(b.Context(), file.Data))
	}
	for _, role := range []string{"edit", "view"} {
		c.applyf(b, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: tenants-%s},
  roleRef: {kind: ClusterRole, name: "system:aggregate-to-%[1]s"}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}`, role)
	}
	client, err := versioned.NewForConfig(c.Config())
	check(b, err)
	return client
}

func (c *cluster) applyf(b *testing.B, format string, args ...any) {
	b.Helper()
	check(b, c.Apply(b.Context(), fmt.Appendf([]byte("---\n"), format, args...)))
}

func (c *cluster) createTenant(ctx context.Context, namespace string) error {
	_, err := c.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	if err == nil {
		_, err = c.client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	}
	return err
}

// createApplications installs Trimtab and n Applications. The channel tells when every one has been applied.
func (c *cluster) createApplications(b *testing.B, n int) <-chan error {
	client := c.install(b)
	forEach(b, n/perNamespace, func(ctx context.Context, namespace string) error {
		err := c.createTenant(ctx, namespace)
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

func properties(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func shop(name string) *v1alpha1.Application {
	return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ApplicationSpec{Components: []v1alpha1.Component{
		{
			Name: "web", Type: "webservice", Properties: properties(`{"image":"example.com/web:1.27","ports":[{"port":80,"expose":true}]}`),
			Traits: []v1alpha1.Trait{{Type: "scaler", Properties: properties(`{"replicas":2}`)}},
		},
		{Name: "mail", Type: "worker", Properties: properties(`{"image":"example.com/mail:3.1","env":[{"name":"SHOP","value":"` + name + `"}]}`)},
	}}}
}

// wide is an Application that spells out n children, 20 to a component: two Deployments, and ConfigMaps.
func wide(name string, n int) *v1alpha1.Application {
	app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: name}}
	app.SetGroupVersionKind(app.GetGroupVersionKind())
	for i := range n / 20 {
		const deployment = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"%s-%d%s"},"spec":{"selector":{"matchLabels":{"app":"a"}},` +
			`"template":{"metadata":{"labels":{"app":"a"}},"spec":{"containers":[{"name":"a","image":"example.com/web:1.27"}]}}}}`
		objects := fmt.Sprintf(deployment+","+deployment, name, i, "", name, i, "-b")
		for j := range 18 {
			objects += fmt.Sprintf(`,{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"%s-%d-%d"},"data":{"page":"%[3]d"}}`, name, i, j)
		}
		app.Spec.Components = append(app.Spec.Components, v1alpha1.Component{Name: fmt.Sprint("c", i), Type: "k8s-objects", Properties: properties(`{"objects":[` + objects + `]}`)})
	}
	return app
}

// BenchmarkChildEvent is the controller's CPU for one event of one child, in an Application of 20, 200 and 2,000.
//
//   - health: a Deployment becomes ready or ceases to be, and the Application's status follows.
//   - drift: a ConfigMap is changed, and is repaired.
func BenchmarkChildEvent(b *testing.B) {
	const events = 18
	for _, n := range []int{20, 200, 2000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			on := newCluster(b)
			apps := on.install(b).TrimtabV1alpha1().Applications(metav1.NamespaceDefault)
			ready := func(count int) {
				await(b, apps.Watch, "wide", func(app *v1alpha1.Application) bool { return int(app.Status.ReadyMemberCount) == count })
			}
			pid := on.startController(b).Process.Pid
			_, err := apps.Create(b.Context(), wide("wide", n), metav1.CreateOptions{})
			check(b, err)
			unready := n - n/10
			ready(unready)
			measure := func(unit string, event func(i int)) {
				before := settledCPU(b, pid)
				for i := range events {
					event(i)
					// Each event is to be a reconcile of its own, after those that the last one's writes caused.
					settledCPU(b, pid)
				}
				b.ReportMetric((cpuSeconds(b, pid)-before)*1000/events, unit)
			}
			measure("health-cpu-ms", func(i int) {
				status := `{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":%d,"availableReplicas":%[1]d,` +
					`"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`
				_, err := on.client.AppsV1().Deployments(metav1.NamespaceDefault).Patch(b.Context(), "wide-0", types.MergePatchType,
					fmt.Appendf(nil, status, 1-i%2), metav1.PatchOptions{}, "status")
				check(b, err)
				ready(unready + 1 - i%2)
			})
			// Each drifts once, or it would count as contested.
			configMaps := on.client.CoreV1().ConfigMaps(metav1.NamespaceDefault)
			measure("drift-cpu-ms", func(i int) {
				name := fmt.Sprint("wide-0-", i)
				_, err := configMaps.Patch(b.Context(), name, types.MergePatchType, []byte(`{"data":{"page":"drifted"}}`), metav1.PatchOptions{})
				check(b, err)
				await(b, configMaps.Watch, name, func(c *corev1.ConfigMap) bool { return c.Data["page"] != "drifted" })
			})
			b.ReportMetric(0, "ns/op")
		})
	}
}

// await returns once an object is as wanted.
func await[T runtime.Object](b *testing.B, open cache.WatchFuncWithContext, name string, wanted func(T) bool) {
	b.Helper()
	events, err := open(b.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	check(b, err)
	var last runtime.Object
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	if _, err := watchtools.UntilWithoutRetry(ctx, events, func(e watch.Event) (bool, error) {
		obj, ok := e.Object.(T)
		last = e.Object
		return ok && wanted(obj), nil
	}); err != nil {
		b.Fatalf("waiting for %s: %v; it is %.2000v", name, err, last)
	}
}

// settledCPU is cpuSeconds, once that has stopped growing.
func settledCPU(b *testing.B, pid int) float64 {
	for before := -1.0; ; time.Sleep(100 * time.Millisecond) {
		now := cpuSeconds(b, pid)
		if now == before {
			return now
		}
		before = now
	}
}

func (c *cluster) startController(b *testing.B) *exec.Cmd {
	kubeconfig, err := c.ServiceAccountKubeconfig(b.Context(), "trimtab-system", "trimtab-controller")
	check(b, err)
	path := filepath.Join(b.TempDir(), "kubeconfig")
	check(b, os.WriteFile(path, kubeconfig, 0o600))
	cmd := exec.CommandContext(b.Context(), program(b, "controller"), "--kubeconfig", path, "--log-level=warn",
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
