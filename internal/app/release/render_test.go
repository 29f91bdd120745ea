package release

import (
	"encoding/base64"
	"strings"
	"testing"
)

const (
	own      = `{{ $own := lookup "v1" "ConfigMap" .Release.Namespace "own" }}`
	password = `{{ $old := dig "data" "key" "" (lookup "v1" "Secret" .Release.Namespace "login") }}
{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {key: {{ $old | default (randAlphaNum 12 | b64enc) }} } }`
)

func configMap(name, value string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {v: "` + value + `"}}`
}

func deployment(annotation, script string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {annotations: {checksum: "` + annotation + `"}}
    spec:
      containers:
      - name: web
        command: ` + script
}

func TestAChartThatLooksUpItsOwnOutputSettles(t *testing.T) {
	for name, c := range map[string]struct{ template, installed, upgraded string }{
		"unless it exists": {own + `{{ if not $own }}` + configMap("own", "x") + `{{ end }}`, "x", "x"},
		"counter":          {own + configMap("own", `{{ dig "data" "v" 0 $own | add1 }}`), "1", "2"},
		"list":             {`{{ if not (lookup "v1" "ConfigMap" "" "").items }}` + configMap("own", "x") + `{{ end }}`, "x", "x"},
		"own CRD":          {configMap("own", "x") + "\n---\n" + `{{ if not (.Capabilities.APIVersions.Has "x.test/v1") }}` + crd("a") + `{{ end }}`, "x", "x"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver(change{files: template(c.template)})
			installed := w.value("ConfigMap/own", "data.v")
			w.deliver(change{files: template(c.template), values: `{"a": 1}`})
			if upgraded := w.value("ConfigMap/own", "data.v"); installed != c.installed || upgraded != c.upgraded || strings.Contains(strings.Join(w.log, " "), "prune") {
				t.Errorf("got %q and then %q by %v, want %q and %q", installed, upgraded, w.log, c.installed, c.upgraded)
			}
		})
	}
}

func TestAPasswordStays(t *testing.T) {
	files := map[string]string{"templates/s.yaml": password, "templates/d.yaml": deployment(`{{ include "chart/templates/s.yaml" . | sha256sum }}`, "[]")}
	w := newWorld(t)
	w.deliver(change{files: files})
	w.want("apply Secret/login", "apply Deployment/web")
	first := w.value("Secret/login", "data.key")

	delete(w.objects, "Secret/login")
	w.deliver(change{files: files})
	w.deliver(change{files: files, version: "2.0.0"})
	if w.want("apply Secret/login"); w.value("Secret/login", "data.key") != first {
		t.Error("the password changed")
	}

	rotated := base64.StdEncoding.EncodeToString([]byte("by hand"))
	w.objects["Secret/login"].Object["data"] = map[string]any{"key": rotated}
	w.deliver(change{files: files, version: "2.0.0"})
	w.want("apply Deployment/web")

	delete(w.objects, "Secret/login")
	w.deliver(change{files: files, version: "2.0.0"})
	if w.want("apply Secret/login"); w.value("Secret/login", "data.key") != rotated {
		t.Error("the lost Secret came back with an earlier password")
	}
}

func TestARestoreIntoAnotherNamespace(t *testing.T) {
	c := change{files: template(password, hook("Job", "setup", "pre-install", ""), hook("Job", "wipe", "pre-delete", ""))}
	w, clone := newWorld(t), newWorld(t)
	w.deliver(c)
	clone.namespace, clone.secrets = "clone", w.secrets
	clone.deliver(c)
	if clone.want("apply Secret/login"); clone.value("Secret/login", "data.key") != w.value("Secret/login", "data.key") || len(clone.secrets) != 1 {
		t.Errorf("the clone has another password, or %d releases", len(clone.secrets))
	}
}

func TestWhatAChartReadsIsFollowed(t *testing.T) {
	c := change{files: template(`{{ $name := dig "data" "v" "none" (lookup "v1" "ConfigMap" "ns" "first") }}` +
		configMap("out", `{{ dig "data" "v" "" (lookup "v1" "ConfigMap" "ns" $name) }} {{ .Capabilities.APIVersions.Has "x.test/v1/W" }}`))}
	w := newWorld(t)
	w.deliver(c)
	w.put(configMap("first", "second"))
	w.put(configMap("second", "found"))
	w.put(crd("a"))
	if w.deliver(c); w.value("ConfigMap/out", "data.v") != "found true" {
		t.Errorf("got %q", w.value("ConfigMap/out", "data.v"))
	}
	w.denied = "ConfigMap"
	if _, err := w.reconcile(c); !isFault(err) || !strings.Contains(err.Error(), "may not read ConfigMap ns/first") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestLookupsAreBounded(t *testing.T) {
	w := newWorld(t)
	w.put(configMap("large", strings.Repeat("x", maxAnswers)))
	for want, text := range map[string]string{
		"at most 100 different lookups": `{{ range until 101 }}{{ $_ := lookup "v1" "Secret" "ns" (toString .) }}{{ end }}`,
		"more than 4 MiB":               `{{ $_ := lookup "v1" "ConfigMap" "" "" }}`,
	} {
		if _, err := w.reconcile(change{files: template(text)}); !isFault(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// TestTakeoverFromTrimtab has an instance whose objects were rendered with no final newline and the built-in APIs.
func TestTakeoverFromTrimtab(t *testing.T) {
	const monitored = `{{ .Capabilities.APIVersions.Has "x.test/v1" }}`
	w := newWorld(t)
	w.deliver(change{files: template(deployment("false", "run"), configMap("cron", "daily"))})
	clear(w.secrets)
	w.served, w.log = []string{"x.test/v1"}, nil

	files := template(hook("Job", "a", "pre-install,post-install,pre-upgrade", ""), configMap("cron", `daily\n`), deployment(monitored, "|\n          {{ .Values.script | default `run` }}"))
	w.deliver(change{files: files})
	w.want("apply ConfigMap/cron")
	w.deliver(change{files: files, values: `{"script": "walk"}`})
	w.want("create Job/a", "apply Deployment/web")
	if pod := podValues(w.objects["Deployment/web"]); pod["spec.template.spec.containers[web].command"] != "walk\n" || pod["spec.template.metadata.annotations.checksum"] != "true" {
		t.Errorf("after a change got %q", pod)
	}
}

func TestTakeoverFromHelm(t *testing.T) {
	files := template(settings, hook("Job", "a", "pre-install,pre-upgrade", ""), deployment(`{{ .Values.a }}{{ randAlpha 3 }}`, "[]"),
		`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {plain: {{ randAlpha 9 }}, hashed: {{ randAlpha 9 | sha1sum | quote }} } }`)
	for name, c := range map[string]struct{ values, release, firstWrite string }{
		"as it is":     {`{"a": 1}`, "7 false true", "apply Secret/login"},
		"other values": {`{"a": 2}`, "8 false true", "create Job/a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.put(strings.Replace(deployment("by Helm", "[]"), "{name: web}", "{name: web, annotations: {meta.helm.sh/release-name: app}}", 1))
			w.put(`{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {plain: b25l, hashed: dHdv}}`)
			if _, err := w.reconcile(change{files: files}); err == nil || !strings.Contains(err.Error(), "trimtab adopt --helm-release app") || len(w.secrets) > 0 {
				t.Fatalf("before the handover got %v and %d states", err, len(w.secrets))
			}
			if err := w.site("app").Adopt(t.Context(), "app", 7, "1.0.0", map[string]any{"a": 1}); err != nil {
				t.Fatal(err)
			}
			w.deliver(change{files: files, values: c.values})
			login, pod := valuesOf(w.objects["Secret/login"]), podValues(w.objects["Deployment/web"])
			if got := w.value("ConfigMap/settings", "data.release"); got != c.release || w.log[0] != c.firstWrite || login["data.plain"]+login["data.hashed"] != "b25ldHdv" {
				t.Errorf("got .Release %q, the writes %v and the Secret %v", got, w.log, login)
			}
			if name == "as it is" && (len(pod) != 2 || pod["spec.template.metadata.annotations.checksum"] != "by Helm") {
				t.Errorf("the pod template became %v", pod)
			}
		})
	}
}
