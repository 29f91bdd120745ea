// Package enroll registers a cluster as a Target: a ServiceAccount and its role bindings there, and a Secret and a Target
// here.
//
//   - Enrolling again is safe, and leaves the account with exactly the permissions that were last asked for.
//   - It changes or deletes only objects that it made for the same Target, and checks that before its first write.
//   - The Secret holds only the account's token, and nothing of the user's own credentials.
package enroll

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// label is on all that is made for one Target. Its value tells Targets and their clusters apart.
	label        = "trimtab.dev/enrolled"
	fieldManager = "trimtab-target-add"
)

// Request says what to register, and with which permissions.
type Request struct {
	// Hub is the cluster that gets the Target Namespace/Name, and Remote the one that it stands for.
	Hub, Remote     *rest.Config
	Namespace, Name string
	// Server is Remote's address as the controller reaches it.
	Server string
	// AccountNamespace is where the ServiceAccount goes in Remote.
	AccountNamespace string
	// ClusterRoles are granted in RemoteNamespaces, or if there are none, in the whole cluster.
	ClusterRoles, RemoteNamespaces []string
	// Report is told of each object that is applied or deleted.
	Report func(line string)
}

func (r Request) id() string {
	return fmt.Sprintf("%.5x", sha256.Sum256(fmt.Appendf(nil, "%s %s/%s", r.Hub.Host, r.Namespace, r.Name)))
}

// Enroll returns once the Target exists. It does not wait for it to be Ready.
func Enroll(ctx context.Context, r Request) error {
	cluster, err := r.cluster()
	if err != nil {
		return err
	}
	hub, hubErr := newSite(r, r.Hub, "here")
	remote, remoteErr := newSite(r, r.Remote, "there")
	if err := errors.Join(hubErr, remoteErr); err != nil {
		return err
	}
	bindings, token := r.bindings(), r.token()
	there := append([]object{r.account(), token, r.identityRole()}, bindings...)
	err = errors.Join(hub.check(ctx, r.secret(nil), r.target()), remote.rolesExist(ctx, r.ClusterRoles), remote.check(ctx, there...))
	if err != nil {
		return err
	}
	if err := remote.apply(ctx, there...); err != nil {
		return err
	}
	if err := remote.pruneBindings(ctx, bindings); err != nil {
		return err
	}
	user, err := remote.awaitToken(ctx, token)
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{r.Name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{r.Name: user},
		Contexts:       map[string]*clientcmdapi.Context{r.Name: {Cluster: r.Name, AuthInfo: r.Name}},
		CurrentContext: r.Name,
	})
	if err != nil {
		return err
	}
	return hub.apply(ctx, r.secret(kubeconfig), r.target())
}

func (r Request) cluster() (*clientcmdapi.Cluster, error) {
	config := rest.CopyConfig(r.Remote)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, err
	}
	return &clientcmdapi.Cluster{
		Server: r.Server, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
	}, nil
}

// awaitToken waits for Kubernetes to fill in the Secret.
func (s site) awaitToken(ctx context.Context, secret object) (user *clientcmdapi.AuthInfo, err error) {
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		live, err := s.typed.CoreV1().Secrets(secret.GetNamespace()).Get(ctx, secret.GetName(), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		user = &clientcmdapi.AuthInfo{Token: string(live.Data[corev1.ServiceAccountTokenKey])}
		return user.Token != "", nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the token in %s %s: %w", secret, s.where, err)
	}
	return user, nil
}
