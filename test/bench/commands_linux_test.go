package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// repeated joins n copies of a text, in which %[1]d is the copy's number.
func repeated(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const (
	shopFile = `---
apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata: {name: shop-%[1]d}
spec:
  components:
  - name: web
    type: webservice
    properties: {image: "example.com/web:1.%[1]d", ports: [{port: 80, expose: true}]}
    traits: [{type: scaler, properties: {replicas: 2}}]
  - {name: mail, type: worker, properties: {image: "example.com/mail:3.%[1]d"}}
`
	podItem = `- apiVersion: v1
  kind: Pod
  metadata:
    name: driver-%[1]d
    namespace: batch
    uid: 6f1c2a9e-0000-4000-8000-%012[1]d
    labels: {app: etl, queue: root.batch, spark-app-selector: spark-%[1]d, pod-template-hash: 7c5ddbdf54}
    annotations: {example.com/owner: data-platform, prometheus.io/scrape: "true"}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: etl, uid: 0b7d, controller: true}]
  spec:
    containers:
    - name: main
      image: example.com/etl:4.1
      args: [--input, "s3://bucket/%[1]d", --partitions, "200"]
      env:
      - {name: MODE, value: batch}
      - {name: POD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
      resources: {limits: {cpu: "2", memory: 4Gi}, requests: {cpu: "1", memory: 4Gi}}
      volumeMounts: [{name: scratch, mountPath: /scratch}]
    volumes: [{name: scratch, emptyDir: {}}]
    tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  status:
    phase: Running
    conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
`
)

// command measures one call of trimtab. It must end with the exit code, and print the text.
func command(b *testing.B, name, stdin string, code int, prints string, args ...string) {
	b.Run(name, func(b *testing.B) {
		cmd := exec.CommandContext(b.Context(), program(b, "trimtab"), args...)
		var out strings.Builder
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = strings.NewReader(stdin), &out, &out, append(os.Environ(), "GOGC=100")
		began := time.Now()
		check(b, cmd.Start())
		// The peak that Wait reports would include this process's memory, from before the exec.
		peak := make(chan float64)
		go func() { peak <- peakMebibytes(cmd.Process.Pid) }()
		err := cmd.Wait()
		b.ReportMetric(<-peak, "peak-MiB")
		if cmd.ProcessState.ExitCode() != code || !strings.Contains(out.String(), prints) {
			b.Fatalf("got %v, want the exit code %d and %q in: %.2000s", err, code, prints, &out)
		}
		b.ReportMetric(float64(time.Since(began)), "ns/op")
		b.ReportMetric(float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()), "cpu-ns/op")
	})
}

// peakMebibytes follows a process until it ends, and returns the most that it had resident.
func peakMebibytes(pid int) (peak float64) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, running := strings.Cut(string(status), "VmHWM:")
		if !running {
			return peak / 1024
		}
		_, _ = fmt.Sscan(rest, &peak)
	}
}

// BenchmarkOfflineCommands calls the commands that need no cluster, at their usual size and at 10 and 100 times that.
func BenchmarkOfflineCommands(b *testing.B) {
	for _, n := range []int{5, 50, 500} {
		shops, last := repeated(shopFile, n), fmt.Sprint("shop-", n-1)
		command(b, fmt.Sprint("render/applications=", n), shops, 0, last+"-mail", "render", "-f", "-")
		command(b, fmt.Sprint("lint/applications=", n), shops, 0, "", "lint", "-f", "-")
		// KubeVela names objects after their component alone.
		vela := strings.NewReplacer("trimtab.dev/v1alpha1", "core.oam.dev/v1beta1", "name: web", "name: web-%[1]d", "name: mail", "name: mail-%[1]d").Replace(shopFile)
		command(b, fmt.Sprint("convert/applications=", n), repeated(vela, n), 0, last, "convert", "-f", "-")
	}
	for _, n := range []int{100, 1000, 10000} {
		command(b, fmt.Sprint("explain/pods=", n), "apiVersion: v1\nkind: List\nitems:\n"+repeated(podItem, n), 0, fmt.Sprint("driver-", n-1), "podmeta", "explain", "-f", "-")
	}
	dense := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dense}\ndata: {a: [" + strings.Repeat("1,", 7<<20) + "]}\n"
	command(b, "lint/dense-14MiB", dense, 2, "the limit", "lint", "-f", "-")
}

// BenchmarkClusterCommands calls the commands that read an Application of 20, 200 and 2,000 children, with three revisions.
func BenchmarkClusterCommands(b *testing.B) {
	on := newCluster(b)
	apps := on.install(b).TrimtabV1alpha1().Applications(metav1.NamespaceDefault)
	on.startController(b)
	for _, n := range []int{20, 200, 2000} {
		name := fmt.Sprint("wide", n)
		file, err := json.Marshal(wide(name, n))
		check(b, err)
		edited := func(to int) string { return strings.Replace(string(file), "web:1.27", fmt.Sprint("web:2.", to), 1) }
		for revision := 1; revision <= 3; revision++ {
			on.applyf(b, "%s", edited(revision))
			await(b, apps.Watch, name, func(app *v1alpha1.Application) bool {
				return app.Status.CurrentRevision == fmt.Sprint(name, "-v", revision)
			})
		}
		command(b, fmt.Sprint("status/children=", n), "", 1, name+"-0", "status", name, "--kubeconfig", on.kubeconfig)
		command(b, fmt.Sprint("history/children=", n), "", 0, name+"-v3", "history", name, "--kubeconfig", on.kubeconfig)
		command(b, fmt.Sprint("diff/children=", n), edited(4), 1, "web:2.4", "diff", "-f", "-", "--kubeconfig", on.kubeconfig)
	}
}
