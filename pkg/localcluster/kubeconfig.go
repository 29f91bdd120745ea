package localcluster

import (
	"context"
	"encoding/base64"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: trimtab
clusters:
- name: trimtab
  cluster:
    server: %s
    certificate-authority-data: %s
contexts:
- name: trimtab
  context:
    cluster: trimtab
    namespace: %q
    user: %[4]q
users:
- name: %[4]q
  user:
    %s
`

// Kubeconfig returns a self-contained kubeconfig file for the administrator.
func (c *Cluster) Kubeconfig() []byte {
	encode := base64.StdEncoding.EncodeToString
	return c.kubeconfig(metav1.NamespaceDefault, adminUser,
		"client-certificate-data: "+encode(c.keys.admin.cert)+"\n    client-key-data: "+encode(c.keys.admin.key))
}

// ServiceAccountKubeconfig returns a self-contained kubeconfig file that acts as
// an existing ServiceAccount, with that account's namespace as the default. Its
// token is good for as long as the cluster and the account last.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) ([]byte, error) {
	core, err := corev1client.NewForConfig(c.Config())
	if err != nil {
		return nil, err
	}
	token, err := core.ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(credentialLife.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("issuing a token for ServiceAccount %s/%s: %w", namespace, name, err)
	}
	return c.kubeconfig(namespace, name, "token: "+token.Status.Token), nil
}

func (c *Cluster) kubeconfig(namespace, user, credentials string) []byte {
	return fmt.Appendf(nil, kubeconfigFormat,
		loopbackURL(c.apiPort), base64.StdEncoding.EncodeToString(c.keys.admin.ca), namespace, user, credentials)
}
