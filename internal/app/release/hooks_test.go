package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func hook(kind, name, events, more string) string {
	apiVersion := map[bool]string{true: "batch/v1", false: "v1"}[kind == "Job"]
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, annotations: {helm.sh/hook: %q, %s}}}", apiVersion, kind, name, events, more)
}

const (
	settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {release: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"}}`
	tidy     = "helm.sh/hook-delete-policy: hook-succeeded"
)

// TestHooksRunOnce takes a release through its life, with a crash after each write in turn.
func TestHooksRunOnce(t *testing.T) {
	files := template(settings,
		hook("ServiceAccount", "runner", "pre-install,pre-upgrade", "helm.sh/hook-weight: '-1', "+tidy),
		hook("Job", "migrate", "pre-install,pre-upgrade", tidy),
		strings.TrimSuffix(hook("Job", "seed", "post-install", ""), "}")+", spec: {ttlSecondsAfterFinished: 0}}",
		hook("Job", "notify", "post-upgrade,post-rollback", ""), hook("Secret", "key", "pre-install", ""),
		hook("Job", "drain", "pre-delete", tidy), hook("ConfigMap", "gone", "post-delete", ""),
	)
	for crashAt, writes := 0, 1; crashAt <= writes && !t.Failed(); crashAt++ {
		w := newWorld(t)
		w.crashAt = crashAt
		step := func(c change, release string, writes ...string) {
			t.Helper()
			c.files = files
			if wait, got := w.deliver(c), w.value("ConfigMap/settings", "data.release"); wait != nil || got != release {
				t.Errorf("got .Release %q and the wait %v, want %q", got, wait, release)
			}
			w.want(writes...)
		}
		step(change{}, "1 true false", "create ServiceAccount/runner", "create Secret/key", "create Job/migrate",
			"delete Job/migrate", "delete ServiceAccount/runner", "apply ConfigMap/settings", "create Job/seed", "expire Job/seed")
		step(change{values: `{"a": 1}`}, "2 false true", "create ServiceAccount/runner", "create Job/migrate",
			"delete Job/migrate", "delete ServiceAccount/runner", "apply ConfigMap/settings", "create Job/notify")
		step(change{rollback: true, number: 3}, "3 false true", "apply ConfigMap/settings", "delete Job/notify", "create Job/notify")
		w.settle(w.finalize)
		w.want("create Job/drain", "delete Job/drain", "prune ConfigMap/settings", "create ConfigMap/gone", "delete Job/notify")
		if writes = w.writes; len(w.secrets) > 0 || t.Failed() {
			t.Errorf("with a crash after write %d, %d states are left", crashAt, len(w.secrets))
		}
	}
}

func TestAFailedHookHoldsTheChange(t *testing.T) {
	files := template(settings, hook("Job", "a", "pre-upgrade", tidy), hook("ServiceAccount", "b", "pre-upgrade", tidy), hook("Job", "c", "pre-upgrade", ""))
	next := change{files: files, values: `{"a": 1}`}
	again := []string{"create ServiceAccount/b", "delete Job/c", "create Job/c", "delete ServiceAccount/b", "apply ConfigMap/settings"}
	for name, c := range map[string]struct {
		retry func(*world)
		want  []string
	}{
		"annotation": {func(w *world) {
			for _, s := range w.secrets {
				s.Annotations[retryAnnotation] = "true"
			}
		}, again},
		"deleted Job": {func(w *world) { delete(w.objects, "Job/c") }, slices.Delete(slices.Clone(again), 1, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver(change{files: files})
			w.failing, w.log = "c", nil
			if wait := w.deliver(next); wait == nil || !wait.Failed || !strings.Contains(wait.Message, "pre-upgrade hook Job ns/c failed") {
				t.Errorf("got %+v, want the failure", wait)
			}
			w.want("create Job/a", "create ServiceAccount/b", "create Job/c", "delete ServiceAccount/b", "delete Job/a")
			w.failing = ""
			c.retry(w)
			w.deliver(next)
			w.want(c.want...)
		})
	}
}

func TestAnUnfinishedInstallKeepsItsHooks(t *testing.T) {
	files := template(settings, hook("Job", "before", "pre-install", ""), hook("Job", "after", "post-install", ""))
	w := newWorld(t)
	w.failing = "before"
	w.deliver(change{files: files})
	w.failing, w.log = "after", nil
	w.deliver(change{files: files, values: `{"a": 1}`})
	w.want("delete Job/before", "create Job/before", "apply ConfigMap/settings", "create Job/after")
	if got := w.value("ConfigMap/settings", "data.release"); got != "1 true false" {
		t.Errorf("got .Release %q, want an install", got)
	}
	w.failing = ""
	w.deliver(change{files: files, values: `{"a": 2}`})
	w.want("apply ConfigMap/settings", "delete Job/after", "create Job/after")
}

func TestAHookSparesWhatIsNotAHooks(t *testing.T) {
	w := newWorld(t)
	w.put(hook("PersistentVolumeClaim", "a", "pre-install", ""))
	w.put(`{apiVersion: v1, kind: Secret, metadata: {name: b}}`)
	wait := w.deliver(change{files: template(settings, hook("PersistentVolumeClaim", "a", "pre-install", ""), hook("Secret", "b", "pre-install", ""))})
	if wait == nil || !wait.Failed || !strings.Contains(wait.Message, "Secret ns/b") {
		t.Errorf("got %+v, want a conflict", wait)
	}
	w.settle(w.finalize)
	w.want("update PersistentVolumeClaim/a")
}

func TestHooksPrecedeACanary(t *testing.T) {
	files := template(settings, hook("Job", "migrate", "pre-upgrade", tidy), hook("Job", "notify", "post-upgrade", ""), hook("Job", "undo", "pre-rollback", tidy))
	stable, candidate := change{files: files}, change{files: files, values: `{"a": 1}`}
	for crashAt, writes := 0, 1; crashAt <= writes && !t.Failed(); crashAt++ {
		w := newWorld(t)
		w.deliver(stable)
		w.log, w.writes, w.crashAt = nil, 0, crashAt
		w.tryOut(stable, candidate)
		w.want("create Job/migrate", "delete Job/migrate")
		w.deliver(stable)
		w.want("create Job/undo", "delete Job/undo")
		w.tryOut(stable, candidate)
		w.want("create Job/migrate", "delete Job/migrate")
		w.deliver(candidate)
		w.want("apply ConfigMap/settings", "create Job/notify")
		if writes = w.writes; w.value("ConfigMap/settings", "data.release") != "2 false true" || t.Failed() {
			t.Errorf("with a crash after write %d, .Release is %q", crashAt, w.value("ConfigMap/settings", "data.release"))
		}
	}
}

func TestACanarysFailedHookCanBeRetried(t *testing.T) {
	files := template(settings, hook("Job", "migrate", "pre-upgrade", ""))
	stable, candidate := change{files: files}, change{files: files, values: `{"a": 1}`}
	w := newWorld(t)
	w.deliver(stable)
	w.failing, w.log = "migrate", nil
	if wait := w.tryOut(stable, candidate); wait == nil || !wait.Failed {
		t.Errorf("got %+v, want the failure", wait)
	}
	w.failing = ""
	for _, s := range w.secrets {
		s.Annotations[retryAnnotation] = "true"
	}
	if wait := w.tryOut(stable, candidate); wait != nil {
		t.Errorf("after the retry got %+v", wait)
	}
	w.want("create Job/migrate", "delete Job/migrate", "create Job/migrate")
}

func TestACanaryThatRanNoHookIsNotRolledBack(t *testing.T) {
	files := template(settings, hook("Job", "undo", "pre-rollback", ""))
	w := newWorld(t)
	w.deliver(change{files: files})
	w.tryOut(change{files: files}, change{files: files, values: `{"a": 1}`})
	w.deliver(change{files: files})
	w.want("apply ConfigMap/settings")
}

func TestASlowHook(t *testing.T) {
	c := change{files: template(settings, hook("Job", "migrate", "pre-install", ""))}
	edited := change{files: c.files, values: `{"a": 1}`}
	start := func(t *testing.T, age time.Duration, pods int64) *world {
		w := newWorld(t)
		w.slow = "migrate"
		w.deliver(c)
		job := w.objects["Job/migrate"]
		job.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-age)))
		job.Object["status"], w.log = map[string]any{"ready": pods}, nil
		return w
	}
	t.Run("is reported, and may still succeed", func(t *testing.T) {
		w := start(t, hookTimeout+time.Minute, 1)
		if wait := w.deliver(c); wait == nil || !wait.Failed || wait.Reason != reasonHookTimedOut || !strings.Contains(wait.Message, "describe job migrate") {
			t.Errorf("got %+v, want a timeout", wait)
		}
		w.slow, w.objects["Job/migrate"].Object["status"] = "", nil
		w.deliver(c)
		w.want("apply ConfigMap/settings")
	})
	t.Run("has the time that it asks for", func(t *testing.T) {
		w := start(t, hookTimeout+time.Minute, 1)
		w.objects["Job/migrate"].Object["spec"] = map[string]any{"activeDeadlineSeconds": int64(3600)}
		if wait := w.deliver(c); wait == nil || wait.Failed || wait.Retry <= 0 {
			t.Errorf("got %+v, want a wait that ends", wait)
		}
	})
	t.Run("is not ended by an edit", func(t *testing.T) {
		w := start(t, 0, 1)
		w.deliver(edited)
		w.want()
	})
	for name, w := range map[string]*world{"has timed out": start(t, hookTimeout+time.Minute, 1), "never started": start(t, 0, 0)} {
		t.Run("is replaced by an edit if it "+name, func(t *testing.T) {
			w.T = t
			w.deliver(edited)
			w.want("delete Job/migrate", "create Job/migrate")
		})
	}
}

func crd(fields ...string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: w}, spec: {group: x.test, names: {kind: W},
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: { ` + strings.Join(fields, ": {type: string}, ") + `: {type: string} } } } }]}}`
}

func TestCRDsOnlyGoForward(t *testing.T) {
	const created, updated = "create CustomResourceDefinition/w", "update CustomResourceDefinition/w"
	chart := func(owner, version string, fields ...string) change {
		return change{owner: owner, version: version, files: map[string]string{"crds/w.yaml": crd(fields...)}}
	}
	w := newWorld(t)
	for _, step := range []struct {
		change
		want []string
	}{
		{chart("one", "1.0.0", "a"), []string{created}},
		{chart("two", "1.0.0", "a"), nil},
		{chart("one", "1.10.0", "a", "b"), []string{updated}},
		{chart("two", "1.2.0", "a"), nil},
		{chart("one", "1.0.0", "a"), nil},
		{chart("one", "1.10.0", "a", "b", "c"), []string{updated}},
		{chart("one", "1.10.0", "a", "b"), nil},
	} {
		w.deliver(step.change)
		w.want(step.want...)
	}
	clear(w.objects)
	w.deliver(chart("one", "1.10.0", "a", "b"))
	w.want(created)

	w.put(crd("by-another-installer"))
	w.deliver(chart("one", "2.0.0", "a"))
	w.want()
}
