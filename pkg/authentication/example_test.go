package authentication_test

import (
	"context"
	"crypto/sha256"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/pkg/authentication"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// robots knows the tokens whose digests name a ConfigMap in the system namespace.
var robots = authentication.Define("robots", func(ctx context.Context) (authentication.Authenticator, error) {
	namespace := watch.SystemNamespace(ctx)
	accounts := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx, watch.Namespaces(namespace)))
	return func(ctx context.Context, spec authenticationv1.TokenReviewSpec) (status authenticationv1.TokenReviewStatus, _ error) {
		account, err := accounts.Get(ctx, namespace, fmt.Sprintf("%x", sha256.Sum256([]byte(spec.Token))))
		if errors.IsNotFound(err) {
			return status, nil
		} else if err != nil {
			return status, err
		}
		status.Authenticated, status.User.Username = true, "robot:"+account.Data["name"]
		return status, nil
	}, nil
})

func Example() {
	fmt.Println(robots.Name())
	// Output: robots
}
