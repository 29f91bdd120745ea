package convert

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// inspect looks at where the objects of an instance go. The binding is empty for the Application itself.
func (t trial) inspect(s *source, binding *v1alpha1.ApplicationBinding, rendered []render.Component) {
	target := s.targetsOf(binding.Spec.Placement)
	for _, c := range rendered {
		at := s.components[indexOf(s.components, c.Request.Name)].at
		for _, object := range c.Objects {
			id := identityOf(object.Manifest)
			id.namespace = cmp.Or(object.Manifest.GetNamespace(), c.Request.Context.Namespace)
			if knownScope(id.GroupKind) == clusterScoped {
				id.namespace = ""
			} else if want := binding.Spec.Namespace; want != "" && id.namespace != want {
				at.report(Safeguard, "the template puts %s %s in namespace %q, where KubeVela moved it to %q: use context.namespace in the template",
					id.Kind, id.name, id.namespace, want)
			}
			at.reportRemoved(Note, object.Manifest.GroupVersionKind())
			t.in.writes(writer{s, binding.Name}, placed{target, id})
		}
	}
}

// targetsOf describes the Targets that one of the document's Placements picks. It is empty for no Placement.
func (s *source) targetsOf(placement string) string {
	for _, object := range s.objects {
		if p, ok := object.(*v1alpha1.Placement); ok && p.Name == placement {
			return p.Namespace + "/" + metav1.FormatLabelSelector(cmp.Or(p.Spec.TargetSelector, matching(nil)).LabelSelector())
		}
	}
	return ""
}
