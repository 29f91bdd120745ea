package operations

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

func TestKubernetesRolesCoverEveryKind(t *testing.T) {
	c := home(t)
	c.Apply(admin.Namespace("roles"))
	served, err := c.Kube.Discovery().ServerResourcesForGroupVersion("trimtab.dev/v1alpha1")
	c.Must(err)
	for _, role := range []string{"view", "edit", "admin"} {
		c.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: roles, name: %s},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, role))
		clustertest.Eventually(t, "the permissions of "+role, func() error {
			got, want := map[string]bool{}, map[string]bool{}
			for _, res := range served.APIResources {
				resource, subresource, _ := strings.Cut(res.Name, "/")
				for _, verb := range res.Verbs {
					review, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
						Spec: authorizationv1.SubjectAccessReviewSpec{User: role, ResourceAttributes: &authorizationv1.ResourceAttributes{
							Namespace: "roles", Group: "trimtab.dev", Resource: resource, Subresource: subresource, Verb: verb,
						}},
					}, metav1.CreateOptions{})
					c.Must(err)
					reads := verb == "get" || verb == "list" || verb == "watch"
					sensitive := slices.Contains([]string{"applications", "applicationbindings", "remoteresources", "storedrevisions"}, resource)
					writable := resource != "storedrevisions" && (role == "admin" || role == "edit" && resource != "targets")
					got[verb+" "+res.Name] = review.Status.Allowed
					want[verb+" "+res.Name] = subresource == "" && (reads && (role != "view" || !sensitive) || writable)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				return fmt.Errorf("(-want +got):\n%s", diff)
			}
			return nil
		})
	}
}
