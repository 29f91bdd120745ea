package kubeconfig

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxBytes is as much as a Secret can hold.
const maxBytes = 1 << 20

type readerKey struct{}

// WithReader returns a context in which [Read] calls read instead. Tables use it to lead a controller to their own
// clusters, and a test can use it to wrap their transports.
func WithReader(ctx context.Context, read func(data []byte) (*rest.Config, error)) context.Context {
	return context.WithValue(ctx, readerKey{}, read)
}

// Read turns the current context of a kubeconfig, or its only one, into a configuration for watch.Connect.
//
// The bytes may come from a tenant, so whatever would lend it the process's own powers is refused: a command to run,
// an auth provider, a proxy, and any path of a file. So is more than 1 MiB. No error quotes a credential.
func Read(ctx context.Context, data []byte) (*rest.Config, error) {
	if read, ok := ctx.Value(readerKey{}).(func([]byte) (*rest.Config, error)); ok {
		return read(data)
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("the kubeconfig has %d bytes, and the limit is %d", len(data), maxBytes)
	}
	file, err := clientcmd.Load(data)
	if err != nil {
		// The parser's own message can quote the input.
		return nil, errors.New("the kubeconfig is not a YAML or JSON document of kind Config: `kubectl config view --minify --flatten` writes one")
	}
	current, err := currentContext(file)
	if err != nil {
		return nil, err
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	switch {
	case cluster == nil || cluster.Server == "":
		return nil, fmt.Errorf("the kubeconfig gives no server for the cluster %q", current.Cluster)
	case user == nil && current.AuthInfo != "":
		return nil, fmt.Errorf("the kubeconfig has no user %q", current.AuthInfo)
	case user == nil:
		user = clientcmdapi.NewAuthInfo()
	}
	if err := refuseLocalPowers(cluster, user); err != nil {
		return nil, err
	}
	// client-go is shown only what has been checked.
	config, err := clientcmd.NewNonInteractiveClientConfig(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"it": cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"it": user},
		Contexts:  map[string]*clientcmdapi.Context{"it": {Cluster: "it", AuthInfo: "it"}},
	}, "it", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return config, nil
}

func currentContext(file *clientcmdapi.Config) (*clientcmdapi.Context, error) {
	for name, c := range file.Contexts {
		if name == file.CurrentContext || file.CurrentContext == "" && len(file.Contexts) == 1 {
			return c, nil
		}
	}
	if file.CurrentContext == "" {
		return nil, fmt.Errorf("the kubeconfig has %d contexts and no current-context", len(file.Contexts))
	}
	return nil, fmt.Errorf("the kubeconfig has no context %q, which is its current-context", file.CurrentContext)
}

func refuseLocalPowers(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	const readsFile = "it would read the controller's own files; use "
	for _, field := range []struct {
		set       bool
		name, why string
	}{
		{user.Exec != nil, "exec", "it would run a command in the controller; use a token or client-certificate-data"},
		{user.AuthProvider != nil, "auth-provider", "it would run a plugin in the controller; use a token or client-certificate-data"},
		{cluster.ProxyURL != "", "proxy-url", "it would send the controller to a host other than the server"},
		{cluster.CertificateAuthority != "", "certificate-authority", readsFile + "certificate-authority-data"},
		{user.ClientCertificate != "", "client-certificate", readsFile + "client-certificate-data"},
		{user.ClientKey != "", "client-key", readsFile + "client-key-data"},
		{user.TokenFile != "", "tokenFile", readsFile + "token"},
	} {
		if field.set {
			return fmt.Errorf("the kubeconfig's %s is refused: %s", field.name, field.why)
		}
	}
	return nil
}
