package kubeconfig_test

import (
	"context"
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

// A kubeconfig from a Secret cannot borrow the controller's own token.
func ExampleRead() {
	const file = `
contexts: [{name: east, context: {cluster: east, user: deployer}}]
clusters: [{name: east, cluster: {server: "https://east.example"}}]
users: [{name: deployer, user: {%s}}]`

	for _, user := range []string{"token: secret", "tokenFile: /var/run/token"} {
		if config, err := kubeconfig.Read(context.Background(), fmt.Appendf(nil, file, user)); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(config.Host)
		}
	}
	// Output:
	// https://east.example
	// the kubeconfig's tokenFile is refused: it would read the controller's own files; use token
}
