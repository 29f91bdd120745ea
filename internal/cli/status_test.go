package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/cli/tree"
)

const (
	statusReady = `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`
	statusSlow  = `status: {observedGeneration: 1, conditions: [{type: Ready, status: "False", message: slow}]}`
	statusOfSig = `status:
  observedGeneration: 1
  componentsReady: 2/4
  conditions: [{type: Ready, status: "False", message: 2 components not ready}, {type: Error, status: "False", message: No error seen}]
  components:
  - {group: trimtab.dev, kind: Application, name: shop, status: Ready}
  - {group: rbac.authorization.k8s.io, kind: ClusterRole, name: view, status: Ready}
  - {kind: PersistentVolumeClaim, name: data, status: InProgress}
  - {kind: ConfigMap, name: gone, status: Unknown}`
	pendingClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, labels: {app.kubernetes.io/name: kubeflow-pipelines}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
)

func TestStatusDrawsNestedApplicationsOfBothKinds(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	c.apply(pendingClaim)
	c.app("app.k8s.io", "db", "spec: {info: [{name: port, value: '5432'}]}\n"+statusOfSig)
	c.app("trimtab.dev", "shop", `spec:
  descriptor: {type: shop, version: "2.1", description: "Sells\nthings", links: [{description: Docs, url: "https://example.com"}]}
status:
  observedGeneration: 1
  componentsReady: 148/150
  conditions: [{type: Ready, status: "False", message: 2 are not ready}, {type: MembersVisible, status: "False", message: cannot list pods}]
  members:
  - {group: batch, kind: Job, namespace: elsewhere, name: migrate, status: Failed, message: BackoffLimitExceeded}
  - {group: app.k8s.io, kind: Application, namespace: NS, name: db, status: InProgress}`)
	c.want(outcome{Code: 1, Stdout: `Application.trimtab.dev NS/shop  InProgress (148/150): 2 are not ready
│  type: shop
│  version: 2.1
│  description: Sells things
│  link: Docs https://example.com
│  condition: MembersVisible=False: cannot list pods
├─ Job elsewhere/migrate  Failed: BackoffLimitExceeded
├─ Application.app.k8s.io db  InProgress (2/4): 2 components not ready
│  │  info: port = 5432
│  ├─ PersistentVolumeClaim data  InProgress: PVC is not Bound. phase: Pending
│  ├─ ConfigMap gone  Unknown: it no longer exists
│  ├─ Application.trimtab.dev shop  Ready (not expanded: a cycle)
│  └─ ClusterRole view  Ready
└─ and 148 more that the status does not list
`}, "status", "shop")

	var got []tree.Node
	c.must(json.Unmarshal([]byte(c.run("status", "-o", "json").Stdout), &got))
	if len(got) != 2 || got[0].Name != "db" || got[0].Members[3].Namespace != "" || got[1].Unlisted != 148 {
		t.Errorf("-o json: got %+v", got)
	}
	c.mentions(c.run("status", "shop", "-o", "yaml"), 1, "\nunlisted: 148\n")
	c.mentions(c.run("status", "-A", "-n", "default"), 1, "Application.app.k8s.io NS/db", "Application.trimtab.dev NS/shop")

	c.restrict(`[{apiGroups: [app.k8s.io], resources: [applications], verbs: [get]}]`, "status", "db")
	c.mentions(c.run("status", "db"), 1, "data  InProgress: reason unknown: you may not read it",
		"shop  Ready (not expanded: you may not read it)", "warning: Applications of trimtab.dev are left out")
	c.mentions(c.run("status", "shop"), 2, `no Application "shop"`, "forbidden")
	c.mentions(c.run("status"), 2, "applications.trimtab.dev is forbidden", "applications.app.k8s.io is forbidden")
}

func TestStatusBoundsDepth(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	for i := range 11 {
		next := fmt.Sprintf("{group: trimtab.dev, kind: Application, namespace: NS, name: a%d, status: Ready}", i+1)
		c.app("trimtab.dev", fmt.Sprint("a", i), strings.Replace(statusReady, "{", "{members: ["+next+","+next+"], ", 1))
	}
	c.mentions(c.run("status", "a0"), 0, "a9  Ready (not expanded: more than 8 levels deep)", "a1  Ready (not expanded: shown above)")
}

func TestStatusNeverTakesAnOldStatusForReady(t *testing.T) {
	t.Parallel()
	for _, group := range []string{"trimtab.dev", "app.k8s.io"} {
		c, head := newTenancy(t), "Application."+group+" NS/shop  "
		c.app(group, "shop", "")
		c.want(outcome{Code: 1, Stdout: head + "Unknown: no status has been written; is the controller running?\n"}, "status", "shop")
		c.app(group, "shop", statusReady)
		c.want(outcome{Stdout: head + "Ready\n"}, "status", "shop")
		c.app(group, "shop", "spec: {descriptor: {notes: changed}}\n"+statusReady)
		c.want(outcome{Code: 1, Stdout: head + "Unknown: the status is older than the spec: it describes generation 1, not 2\n"}, "status", "shop")
	}
}

func TestStatusNames(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	c.want(outcome{Stdout: "[]\n", Stderr: "No Applications in namespace NS.\n"}, "status", "-o", "json")
	c.app("trimtab.dev", "shop", statusReady)
	c.app("app.k8s.io", "shop", statusSlow)
	c.want(outcome{Code: 2, Stderr: "error: \"shop\" is ambiguous in namespace NS: write trimtab.dev/shop or app.k8s.io/shop\n"}, "status", "shop")
	c.mentions(c.run("status", "trimtab.dev/shop"), 0, "Ready")
	c.mentions(c.run("status", "application.app.k8s.io/shop"), 1, "slow")
	for args, part := range map[string]string{
		"other": `no Application "other" in namespace NS`, "other --wait": `no Application "other"`, "prod/shop": "-n", "Shop": "lower-case",
		"shop -A": "cannot be combined", "a b": "one name", "--timeout=-1s": "negative",
	} {
		c.mentions(c.run(strings.Fields("status "+args)...), 2, part)
	}
}

func TestStatusKeepsClusterTextHarmless(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	c.app("app.k8s.io", "shop", strings.ReplaceAll(`spec:
  descriptor: {type: BAD, version: BAD, description: BAD, links: [{url: BAD}], owners: [{name: BAD}]}
  info: [{name: BAD, value: BAD}]
status:
  observedGeneration: 1
  componentsReady: BAD
  conditions: [{type: Ready, status: "False", message: BAD}, {type: BAD, status: BAD, message: "\e[1m"}]
  components: [{kind: BAD, name: BAD, status: BAD}, {kind: ConfigMap, name: BAD}, {kind: ConfigMap}]`,
		"BAD", `"\e]0;x\a\u009b2J\u202e\r\nforged\"] --> x[\"<img>"`))
	for _, format := range []string{"text", "json", "yaml", "mermaid"} {
		got := c.run("status", "shop", "-o", format)
		c.mentions(got, 1, "forged")
		if strings.ContainsAny(got.Stdout+got.Stderr, "\x1b\a\u009b\u202e\r") || strings.Contains(got.Stdout, "\nforged") ||
			format == "mermaid" && (strings.Contains(got.Stdout, "--> x") || strings.Contains(got.Stdout, "<img")) {
			t.Errorf("-o %s: got %q", format, got.Stdout+got.Stderr)
		}
	}
}

func TestStatusWaits(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	app := c.app("trimtab.dev", "shop", statusSlow)
	c.want(outcome{1, "Application.trimtab.dev NS/shop  InProgress: slow\n", "error: not ready after 1ms\n"}, "status", "shop", "--wait", "--timeout", "1ms")

	waiting := c.start(t.Context(), "status", "shop", "--wait", "--watch", "--timeout", "2m")
	waiting.await("slow")
	c.must(c.resource(app).Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	waiting.await(`warning: no Application "shop"`)
	c.app("trimtab.dev", "shop", statusReady)
	c.mentions(waiting.finish(), 0, "slow\n\nApplication.trimtab.dev NS/shop", "shop  Ready\n")
}

func TestStatusWatchesTheMembersItExplains(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	c.apply(pendingClaim)
	c.app("app.k8s.io", "db", statusOfSig)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	watching := c.start(ctx, "status", "--watch")
	watching.await("phase: Pending")
	c.apply(pendingClaim + "\nstatus: {phase: Bound}")
	watching.await("ready now, but the Application's status does not say so yet")
	interrupt()
	if got := watching.finish(); got.Code != 1 || strings.Count(got.Stdout, "NS/db") != 2 {
		t.Errorf("got %+v, want two trees and code 1", got)
	}
}

func TestStatusAndReleaseWithAbsentCRDs(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	hide := func(groups ...string) *httptest.Server {
		return c.proxy(func(path string) bool {
			return slices.ContainsFunc(groups, func(group string) bool { return strings.HasPrefix(path, "/apis/"+group) })
		})
	}
	hide("trimtab.dev", "app.k8s.io")
	c.mentions(c.run("status"), 2, "serves no Applications of trimtab.dev or app.k8s.io")
	c.mentions(c.run("release", "-A"), 2, "does not serve app.k8s.io")
	c.app("trimtab.dev", "shop", statusSlow)
	c.must(os.WriteFile(c.kubeconfig, c.cluster.Kubeconfig(), 0o600))
	hide("app.k8s.io")
	c.mentions(c.run("status", "app/shop"), 2, "serves no Applications of app.k8s.io")

	// The server forbids a kind before it looks for it. For an absent one that deserves no warning.
	c.restrict(`[{apiGroups: [trimtab.dev], resources: [applications], verbs: [get, list, watch]}]`, "status")
	front := c.proxy(func(path string) bool { return path == "/apis/app.k8s.io/v1beta1" })
	if got := c.run("status"); got.Code != 1 || got.Stdout != "Application.trimtab.dev NS/shop  InProgress: slow\n" || strings.Contains(got.Stderr, "app.k8s.io") {
		t.Errorf("got %+v, want the one Application, and no word of app.k8s.io", got)
	}

	waiting := c.start(t.Context(), "status", "--wait", "--watch", "--timeout", "3m")
	waiting.await("slow")
	front.CloseClientConnections()
	c.app("trimtab.dev", "shop", statusReady)
	c.mentions(waiting.finish(), 0, "shop  Ready")
}

func TestStatusGivesTheRootCause(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	workload := func(kind, name, status string) *unstructured.Unstructured {
		return c.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, status: {replicas: 0, %s}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: i}]}}}}`, kind, name, status))
	}
	pod := func(name, app, status string) *unstructured.Unstructured {
		return c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s}}, spec: {containers: [{name: main, image: i}]}, status: {%s}}`, name, app, status))
	}
	warn := func(obj *unstructured.Unstructured, reason string) {
		c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s}, type: Warning, reason: %s, message: details, involvedObject: {namespace: NS, uid: %s}}`,
			obj.GetName(), reason, obj.GetUID()))
	}
	c.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	const container = `containerStatuses: [{name: main, image: i, imageID: i, ready: false, restartCount: 0, %s}]`
	var members []string
	for name, prepare := range map[string]func(){
		"pull": func() {
			pod("pull-old", "pull", `conditions: [{type: Ready, status: "True"}]`)
			pod("pull-new", "pull", fmt.Sprintf(container, `state: {waiting: {reason: ImagePullBackOff, message: no such tag}}`))
		},
		"crash": func() {
			pod("crash-0", "crash", fmt.Sprintf(container, `state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}`))
		},
		"full": func() {
			pod("full-0", "full", `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`)
		},
		"mount": func() {
			warn(pod("mount-0", "mount", fmt.Sprintf(container, `state: {waiting: {reason: ContainerCreating}}`)), "FailedMount")
		},
		"quota": func() {
			workload("Deployment", "quota", `conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: exceeded quota}]`)
		},
	} {
		workload("Deployment", name, "")
		prepare()
		members = append(members, "{group: apps, kind: Deployment, namespace: NS, status: InProgress, name: "+name+"}")
	}
	warn(workload("StatefulSet", "db", ""), "FailedCreate")
	c.app("trimtab.dev", "shop", `status: {observedGeneration: 1, members: [{group: apps, kind: StatefulSet, namespace: NS, status: InProgress, name: db}, `+strings.Join(members, ", ")+`]}`)
	got := c.run("status", "shop")
	for _, cause := range []string{
		"Pod pull-new: container main: ImagePullBackOff: no such tag", "Pod crash-0: container main: CrashLoopBackOff: exited with code 137 (OOMKilled)",
		"Pod full-0: Unschedulable", "Pod mount-0: FailedMount: details", "FailedCreate: exceeded quota", "FailedCreate: details",
	} {
		c.mentions(got, 1, "cause: "+cause)
	}
}
