package cli

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

// wantCompletions presses Tab at the end of each line. A want of FILES or FOLDERS leaves it to the shell.
func wantCompletions(t *testing.T, rows map[string]string) {
	t.Helper()
	directives := strings.NewReplacer(
		fmt.Sprintf(":%d\n", cobra.ShellCompDirectiveNoFileComp), "",
		fmt.Sprintf(":%d\n", cobra.ShellCompDirectiveDefault), "FILES",
		fmt.Sprintf(":%d\n", cobra.ShellCompDirectiveFilterDirs), "FOLDERS")
	for line, want := range rows {
		got := runTrimtab(t, "", strings.Split(cobra.ShellCompNoDescRequestCmd+" "+line, " ")...)
		if diff := cmp.Diff(strings.Fields(want), strings.Fields(directives.Replace(got.Stdout))); diff != "" || got.Code != exitOK {
			t.Errorf("trimtab %s<Tab>: exit %d (-want +got):\n%s", line, got.Code, diff)
		}
	}
}

func setCompletionPatience(t *testing.T, patience time.Duration) {
	before := completionPatience
	completionPatience = patience
	t.Cleanup(func() { completionPatience = before })
}

func TestCompletionWithoutACluster(t *testing.T) {
	setCompletionPatience(t, time.Minute)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", tempFileWith(t, `contexts: [{name: west}, {name: east}, {name: "two\nlines"}]`))
	broken := tempFileWith(t, "a: [")
	wantCompletions(t, map[string]string{
		"rollout re":                "resume retry",
		"help rollout re":           "resume retry",
		"status -o ":                "text json yaml mermaid",
		"render --output=":          "yaml json",
		"podmeta explain --preset ": "annotations-first yunikorn",
		"podmeta wait --require w":  "webhook",
		"render --builtin webs":     "webservice",
		"lint -f ":                  "FILES",
		"status --kubeconfig ":      "FILES",
		"uninstall --save ":         "FILES",
		"new ":                      "FOLDERS",
		"new w --framework ":        "FOLDERS",
		"up --dir ":                 "FOLDERS",
		"status --timeout ":         "",
		"status --context ":         "east west",
		"podmeta wait --context w":  "west",
		"status ":                   "",
		"rollback --to ":            "",

		"status --kubeconfig " + broken + " --context ": "",
	})
}

func TestCompletionFromACluster(t *testing.T) {
	c := newTenancy(t)
	setCompletionPatience(t, time.Minute)
	t.Setenv("KUBECONFIG", c.kubeconfig)
	c.apply(`
{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: wiki, namespace: NS}}
---
{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: shop, namespace: NS}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationBinding, metadata: {name: staging, namespace: NS}, spec: {application: shop}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationDeployment, metadata: {name: waves, namespace: NS}, spec: {application: shop}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, namespace: NS}, spec: {}}
---
{apiVersion: apps/v1, kind: ControllerRevision, revision: 3, data: {}, metadata: {name: shop-v3, namespace: NS,
  labels: {revisions.trimtab.dev/kind: Application, revisions.trimtab.dev/owner: shop, revisions.trimtab.dev/number: "3"}}}`)
	in := " -n " + c.namespace + " "
	wantCompletions(t, map[string]string{
		"status -n kube-s":              "kube-system",
		"render -n kube-s":              "",
		"status" + in:                   "shop wiki",
		"status" + in + "w":             "wiki",
		"status" + in + "shop ":         "",
		"status -n kube-system ":        "",
		"history" + in:                  "shop",
		"history" + in + "shop ":        "v3",
		"history" + in + "wiki ":        "",
		"rollback" + in + "shop --to ":  "v3",
		"release" + in + "w":            "wiki",
		"promote" + in + "--from ":      "staging",
		"rollout pause" + in:            "waves",
		"rollout status" + in:           "waves",
		"status --context nowhere" + in: "",
	})
}

func TestCompletionGivesUp(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	setCompletionPatience(t, 50*time.Millisecond)
	t.Setenv("KUBECONFIG", tempFileWith(t, `
clusters: [{name: c, cluster: {server: "http://`+silent.Addr().String()+`"}}]
contexts: [{name: c, context: {cluster: c}}]
current-context: c`))
	wantCompletions(t, map[string]string{"status ": "", "status -n ": "", "history shop ": ""})
}

func TestCompletionScripts(t *testing.T) {
	t.Parallel()
	for shell, want := range map[string]string{"bash": "-F __start_trimtab trimtab", "zsh": "#compdef trimtab", "fish": "complete -c trimtab"} {
		if got := runTrimtab(t, "", "completion", shell); got.Code != exitOK || !strings.Contains(got.Stdout, want) {
			t.Errorf("%s: exit %d, and the script lacks %q: %s", shell, got.Code, want, got.Stderr)
		}
	}
}
