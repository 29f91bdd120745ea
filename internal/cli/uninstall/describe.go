package uninstall

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// Delivery is what one owner has in another cluster. It is not touched, and nothing there depends on this cluster.
type Delivery struct {
	Owner  dependents.Ref `json:"owner"`
	Target string         `json:"target"`
	// Handover holds the commands, to be run against that cluster, that let the owner's successor take the objects back.
	Handover []string `json:"handover"`
}

// describe adds what the owners' states mean for an uninstall.
func (u *Uninstaller) describe(p *Plan, owners []owner) {
	for _, o := range owners {
		p.Remote = append(p.Remote, deliveries(o)...)
		if o.unwanted() && makers[o.Kind.Name] != "" {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s is already being deleted: what is left of its objects stays", o.Ref()))
		}
		others := slices.DeleteFunc(slices.Clone(o.Finalizers), func(name string) bool {
			return isOurs(name) || name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
		})
		if len(others) > 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s has the finalizers [%s], which are not Trimtab's: their controllers will act on its deletion, and are waited for",
				o.Ref(), strings.Join(others, ", ")))
		}
		if o.Kind.Name == "ApplicationDeployment" {
			u.describeRollout(p, o)
		}
	}
}

func (u *Uninstaller) describeRollout(p *Plan, o owner) {
	var d v1alpha1.ApplicationDeployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.whole.Object, &d); err != nil {
		p.Problems = append(p.Problems, fmt.Sprintf("cannot read %s: %v", o.Ref(), err))
		return
	}
	s := d.Status
	underWay := s.Candidate.Name != "" && s.Phase != v1alpha1.RolloutRolledBack || len(s.Borrowed) > 0
	switch {
	case underWay && !u.AbandonRollouts:
		p.Problems = append(p.Problems, fmt.Sprintf("%s is in the middle of a rollout: let it finish, end it with 'trimtab rollout abort %s -n %s', "+
			"or give --abandon-rollouts to leave its canaries and weights as they are", o.Ref(), o.Name, o.Namespace))
	case underWay:
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s is in the middle of a rollout: its canaries and weights stay as they are", o.Ref()))
	case s.Phase == v1alpha1.RolloutRolledBack || s.Phase == v1alpha1.RolloutPaused:
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s holds back the revision that its owner asks for: after a reinstall, "+
			"the owner keeps its stable revision until 'trimtab rollout retry'", o.Ref()))
	}
}

func deliveries(o owner) (all []Delivery) {
	type location struct{ cluster, namespace string }
	kinds := map[location][]string{}
	for _, place := range children.PlacesOf(o.whole) {
		at := location{place.Cluster, place.Namespace}
		kinds[at] = append(kinds[at], strings.ToLower(place.Kind.String()))
	}
	for _, at := range slices.SortedFunc(maps.Keys(kinds), func(a, b location) int {
		return cmp.Or(cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.namespace, b.namespace))
	}) {
		if len(all) == 0 || all[len(all)-1].Target != at.cluster {
			all = append(all, Delivery{Owner: o.Ref(), Target: at.cluster})
		}
		// The inventory is an annotation, which anyone who may edit the owner can write, and this is for a shell.
		names := slices.DeleteFunc(slices.Sorted(slices.Values(kinds[at])), func(kind string) bool {
			return strings.Trim(kind, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" || strings.HasPrefix(kind, "-")
		})
		command := "kubectl annotate --overwrite " + strings.Join(slices.Compact(names), ",")
		if at.namespace != "" {
			command += " -n " + at.namespace
		}
		command += fmt.Sprintf(" -l %s=%s %s=%s/%s", children.OwnerLabel(makers[o.Kind.Name]), o.UID, children.AdoptAnnotation, o.Namespace, o.Name)
		if len(names) > 0 {
			all[len(all)-1].Handover = append(all[len(all)-1].Handover, command)
		}
	}
	return all
}
