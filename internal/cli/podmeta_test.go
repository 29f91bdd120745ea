package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const conflictedPod = `apiVersion: v1
kind: Pod
metadata:
  name: driver
  namespace: etl
  labels: {applicationId: old}
  annotations: {yunikorn.apache.org/app-id: nightly, yunikorn.apache.org/queue: "kim@\e[2J"}
`

func explainOne(t *testing.T, input string, args ...string) explanationJSON {
	t.Helper()
	got := runTrimtab(t, input, append([]string{"podmeta", "explain", "-f", "-", "-o", "json"}, args...)...)
	var e explanationJSON
	if err := json.Unmarshal([]byte(got.Stdout), &e); err != nil || got.Code != exitOK || got.Stderr != "" {
		t.Fatalf("%+v: %v", got, err)
	}
	return e
}

func TestExplainText(t *testing.T) {
	t.Parallel()
	want := outcome{Code: exitFinding, Stderr: "error: sources disagree in 1 of 1 objects\n", Stdout: `Pod etl/driver
  RULE        VALUE        SOURCE
  app-id      nightly      annotation yunikorn.apache.org/app-id
    conflict  old          label applicationId (ignored)
  queue       kim@\x1b[2J  annotation yunikorn.apache.org/queue
Would fill in, with mode enforce:
  label yunikorn.apache.org/app-id=nightly
Withholds label yunikorn.apache.org/queue: the value is not a valid label value.
Withholds label queue: the value is not a valid label value.
`}
	if diff := cmp.Diff(want, runTrimtab(t, conflictedPod, "podmeta", "explain", "-f-", "--preset=yunikorn", "--fail-on-conflict")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExplainJSONShape(t *testing.T) {
	t.Parallel()
	got := runTrimtab(t, "{apiVersion: v1, kind: Pod}", "podmeta", "explain", "-f-", "--preset=yunikorn", "-ojson", "-nx")
	const want = `"values":{"app-id":{"value":"yunikorn-x-autogen","source":"generated","conflicts":[]},"queue":{"value":"","source":"","conflicts":[]}}`
	if !strings.Contains(strings.Join(strings.Fields(got.Stdout), ""), want) {
		t.Errorf("got %+v, want %s", got, want)
	}
}

func TestExplainJoinsRelatedObjects(t *testing.T) {
	t.Parallel()
	const input = conflictedPod + `---
{apiVersion: v1, kind: Pod, metadata: {name: holder, namespace: etl, labels: {placeholder: "true"}, ownerReferences: [{apiVersion: v1, kind: Pod, name: driver}]}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {selector: {matchExpressions: [{key: queue, operator: DoesNotExist}]}, template: {spec: {containers: []}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-1, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: cron}, spec: {jobTemplate: {spec: {template: {metadata: {labels: {queue: q}}, spec: {containers: []}}}}}}
`
	if got := explainOne(t, input, "holder").Values["app-id"]; got.Value != "nightly" || !strings.HasPrefix(got.Source, "owner ") {
		t.Errorf("the placeholder has %+v", got)
	}
	for _, name := range []string{"web", "web-1"} {
		if got := explainOne(t, input, name); got.Withheld["label queue"] != "LeavesSelector" || len(got.Fill.Labels) != 1 {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if diff := cmp.Diff(map[string]string{"yunikorn.apache.org/queue": "q"}, explainOne(t, input, "cron", "--backfill").Fill.Annotations); diff != "" {
		t.Errorf("cron (-want +got):\n%s", diff)
	}
}

func TestExplainPolicyForms(t *testing.T) {
	t.Parallel()
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-podmeta}\ndata: {_example: x, mode: 'off', preset: yunikorn, excludeNamespaces: 'a,b'}\n"
	for _, policy := range []string{
		"mode: off\npreset: yunikorn\nexcludeNamespaces: [a, b]\nbackfillRate: 5\nuniqueIDs: no\n",
		configMap,
		conflictedPod + "---\n" + configMap,
	} {
		if got := explainOne(t, conflictedPod, "--policy", tempFileWith(t, policy)); got.Skipped != "the mode is off" || len(got.Values) != 2 {
			t.Errorf("%s: got %+v", policy, got)
		}
	}
}

func TestExplainRefusesBadInput(t *testing.T) {
	t.Parallel()
	const pod, configMap = "apiVersion: v1\nkind: Pod\n", "apiVersion: v1\nkind: ConfigMap\n"
	for _, tc := range []struct{ input, policy, args, want string }{
		{input: "# nothing", want: "holds no objects"},
		{input: configMap, want: "holds no Pod"},
		{input: pod, args: "other", want: `named "other"`},
		{input: pod + "metadata:\n  labels:\n    applicationId: 0123\n", want: "<stdin>:5: metadata.labels.applicationId must be a string"},
		{input: pod + "metadata:\n  labels: [a]\n", want: "<stdin>:4: metadata.labels must be a map"},
		{input: pod + "metadata:\n  Labels: {}\n", want: "<stdin>:4: metadata.Labels is an unknown field"},
		{input: pod, args: "--preset=unicorn", want: "unicorn"},
		{input: pod, args: "-oxml", want: "want one of text, json, yaml"},
		{input: pod, args: "--policy=-", want: "both read standard input"},
		{input: pod, policy: "mode: report", args: "--preset=yunikorn", want: "not both"},
		{input: pod, policy: "# nothing", want: "is empty"},
		{input: pod, policy: pod, want: "want one ConfigMap"},
		{input: pod, policy: "mode: report\nincludeNamespaces:\n", want: `:2: policy key "includeNamespaces": is empty`},
		{input: pod, policy: "mode: report\nmode: enforce\n", want: `:2: key "mode" repeats`},
		{input: pod, policy: configMap + "data:\n  mood: x\n", want: `:4: policy key "mood": unknown`},
		{input: pod, policy: configMap + "data:\n  mode: off\n", want: ":4: data.mode must be a string"},
		{input: pod, policy: configMap + "mode: report\n", want: `:3: unexpected field "mode"`},
	} {
		args := strings.Fields("podmeta explain -f - " + tc.args)
		if tc.policy != "" {
			args = append(args, "--policy", tempFileWith(t, tc.policy))
		}
		got := runTrimtab(t, tc.input, args...)
		if got.Code != exitUnusable || got.Stdout != "" || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, tc.want) {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}

func TestCorpusPodmetaYuniKorn(t *testing.T) {
	t.Parallel()
	corpus := os.Getenv("TRIMTAB_CORPUS")
	if corpus == "" {
		t.Skip("TRIMTAB_CORPUS is not set")
	}
	data, err := os.ReadFile(filepath.Join(corpus, "podmeta-yunikorn.json"))
	if err != nil {
		t.Fatal(err)
	}
	type result struct {
		ApplicationID, Queue string
		Conflict             bool
	}
	var cases []struct {
		Name, Namespace     string
		Labels, Annotations map[string]string
		Want                result
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases, error %v", len(cases), err)
	}
	for _, tc := range cases {
		t.Run(tc.Name, func(t *testing.T) {
			pod, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{
				"name": tc.Name, "namespace": tc.Namespace, "labels": tc.Labels, "annotations": tc.Annotations,
			}})
			if err != nil {
				t.Fatal(err)
			}
			values := explainOne(t, string(pod), "--preset", "yunikorn").Values
			id, queue := values["app-id"], values["queue"]
			if diff := cmp.Diff(tc.Want, result{id.Value, queue.Value, len(id.Conflicts)+len(queue.Conflicts) > 0}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
