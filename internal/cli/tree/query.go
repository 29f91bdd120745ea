package tree

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

var (
	trimtabApps = v1alpha1.SchemeGroupVersion.WithResource("applications")
	sigApps     = v1beta1.SchemeGroupVersion.WithResource("applications")
)

func (n *Node) applicationResource() (schema.GroupVersionResource, bool) {
	if n.Group == trimtabApps.Group {
		return trimtabApps, n.Kind == "Application"
	}
	return sigApps, n.Group == sigApps.Group && n.Kind == "Application"
}

// Query chooses Applications. An empty field means any; a Name needs a Namespace.
type Query struct{ Group, Namespace, Name string }

// ParseName reads NAME or GROUP/NAME, and the forms that kubectl prints and takes.
func ParseName(arg string) (Query, error) {
	query := Query{Name: arg}
	if prefix, name, qualified := strings.Cut(arg, "/"); qualified {
		query.Name = name
		switch strings.ToLower(prefix) {
		case "trimtab.dev", "application.trimtab.dev", "applications.trimtab.dev", "tapp":
			query.Group = trimtabApps.Group
		case "app.k8s.io", "application.app.k8s.io", "applications.app.k8s.io", "app":
			query.Group = sigApps.Group
		case "application", "applications":
		default:
			return Query{}, fmt.Errorf("%q is not a kind of Application: write trimtab.dev/NAME or app.k8s.io/NAME, and give a namespace with -n", prefix)
		}
	}
	if len(validation.IsDNS1123Subdomain(query.Name)) > 0 {
		return Query{}, fmt.Errorf("%q is not a valid Application name: use lower-case letters, digits, '-' and '.'", query.Name)
	}
	return query, nil
}

// Scope says where the query looks, as in "in namespace shop".
func (q Query) Scope() string {
	if q.Namespace == "" {
		return "in any namespace"
	}
	return "in namespace " + q.Namespace
}
