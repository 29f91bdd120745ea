package kubeconfig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

func TestLoad(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	two := file(`{current-context: a, contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b, namespace: shop}}],
clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {server: "https://b.invalid"}}]}`)
	empty := file("")
	for _, tc := range []struct{ variable, path, context, want string }{
		{two, "", "", "https://a.invalid default"},
		{empty, two, "b", "https://b.invalid shop"},
		{two, "", "c", `no context "c"; give --context with one of: a, b`},
		{two, empty, "", empty + ": no cluster is configured"},
		{empty, "", "", empty + ": no cluster is configured"},
		{two, empty + "-missing", "", "no such file"},
		{file(kubeconfigWith("certificate-authority-data: Z2FyYmFnZQ==", "")), "", "", "cannot use the kubeconfig"},
	} {
		t.Setenv("KUBECONFIG", tc.variable)
		var got string
		if config, namespace, err := kubeconfig.Load(tc.path, tc.context); err != nil {
			got = err.Error()
		} else {
			got = config.Host + " " + namespace
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
