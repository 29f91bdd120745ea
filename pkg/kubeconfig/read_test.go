package kubeconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

func kubeconfigWith(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://east.invalid", %s}}]
users: [{name: a, user: {token: hush, %s}}, {name: unused, user: {exec: {command: unused}}}]
`, cluster, user)
}

func TestRead(t *testing.T) {
	plain := kubeconfigWith("", "")
	for name, text := range map[string]string{
		"plain":            plain,
		"saved on Windows": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"only one context": strings.Replace(plain, "current-context: a\n", "", 1),
	} {
		config, err := kubeconfig.Read(t.Context(), []byte(text))
		if err != nil || config.Host != "https://east.invalid" || config.BearerToken != "hush" {
			t.Errorf("%s: got %v, %v", name, config, err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	plain := kubeconfigWith("", "")
	for want, text := range map[string]string{
		"exec is refused":                  kubeconfigWith("", "exec: {command: none}"),
		"auth-provider is refused":         kubeconfigWith("", "auth-provider: {name: oidc}"),
		"tokenFile is refused":             kubeconfigWith("", "tokenFile: token.txt"),
		"client-key is refused":            kubeconfigWith("", "client-key: key.pem"),
		"client-certificate is refused":    kubeconfigWith("", "client-certificate: cert.pem"),
		"certificate-authority is refused": kubeconfigWith("certificate-authority: ca.pem", ""),
		"proxy-url is refused":             kubeconfigWith(`proxy-url: "http://proxy.invalid"`, ""),
		"0 contexts":                       "",
		`no context "b"`:                   strings.Replace(plain, "current-context: a", "current-context: b", 1),
		`no user "b"`:                      strings.Replace(plain, "user: a}", "user: b}", 1),
		"no server":                        strings.Replace(plain, "cluster: a,", "cluster: b,", 1),
		"not a YAML or JSON document":      "token: [hush",
		"the limit is":                     plain + strings.Repeat("#", 1<<20),
	} {
		_, err := kubeconfig.Read(t.Context(), []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("want an error with %q and no token, got %v", want, err)
		}
	}
}

func TestReaderCanBeReplaced(t *testing.T) {
	ctx := kubeconfig.WithReader(t.Context(), func(data []byte) (*rest.Config, error) { return &rest.Config{Host: string(data)}, nil })
	if config, err := kubeconfig.Read(ctx, []byte("given")); err != nil || config.Host != "given" {
		t.Errorf("got %v, %v", config, err)
	}
}
