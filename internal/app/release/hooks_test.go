package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"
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
