package lint

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
)

// checkKinds checks componentKinds or kinds, and returns the kinds that the entries mean.
func (c *checker) checkKinds(app *application, in *input) map[schema.GroupKind]bool {
	field, entries := "kinds", app.Spec.Kinds
	if app.sig() {
		field, entries = "componentKinds", app.Spec.ComponentKinds
	}
	if at := (path{"spec", field}); app.sig() && len(entries) == 0 && !c.explained[at.String()] {
		c.add(at, MissingField, Error, "lists no kind, so the Application has no members")
	}
	listed := map[schema.GroupKind]bool{}
	for i, entry := range entries {
		at := path{"spec", field, strconv.Itoa(i)}
		if c.explained[at.String()] || c.explained[at.child("kind").String()] {
			continue
		}
		meant, err := in.kinds.Resolve(entry.Group, entry.Kind)
		if err != nil {
			c.checkUnresolved(at, app, entry, in, err)
			continue
		}
		listed[meant.Kind.GroupKind] = true
		c.checkResolved(at, app, entry, meant)
	}
	return listed
}

func (c *checker) checkResolved(at path, app *application, entry metav1.GroupKind, meant componentkind.Resolution) {
	kind, caution := meant.Kind, ""
	if app.Spec.AddOwnerRef && kind.Namespaced && !meant.Adoptable {
		caution = "; as written these objects are never adopted, and once it is corrected deleting the Application deletes them"
	}
	if entry.Group != kind.Group && !c.explained[at.child("group").String()] {
		c.add(at.child("group"), GroupSpelling, spellingSeverity(app), "write %q, not %.80q, for %s%s", kind.Group, entry.Group, kind.Kind, caution)
	}
	if entry.Kind != kind.Kind {
		c.add(at.child("kind"), KindSpelling, spellingSeverity(app), "write %q, not %.80q%s", kind.Kind, entry.Kind, caution)
	}
	if app.Spec.AddOwnerRef && !kind.Namespaced {
		c.add(at.child("kind"), ClusterScopedOwner, Error,
			"%s is cluster-scoped, so a namespaced Application cannot own it; remove the entry or turn addOwnerRef off", kind.Kind)
	}
}

// checkUnresolved says what it can of an entry that may well be a custom kind
// whose CRD is not in the input. Such a kind's group has a dot.
func (c *checker) checkUnresolved(at path, app *application, entry metav1.GroupKind, in *input, err error) {
	group := componentkind.Group(entry.Group)
	custom := strings.Contains(group, ".")
	switch {
	case c.explained[at.child("group").String()]:
	case errors.Is(err, componentkind.ErrAmbiguous):
		c.add(at.child("group"), GroupSpelling, Error, "%v", err)
	case !custom && !in.builtinGroups[group]:
		c.add(at.child("group"), GroupSpelling, Error, "no API group is called %.80q; write the full name, as in the objects' apiVersion", entry.Group)
	default:
		if group != entry.Group {
			c.add(at.child("group"), GroupSpelling, spellingSeverity(app), "write %.80q, not %.80q", group, entry.Group)
		}
		if !custom {
			c.add(at.child("kind"), UnknownKind, Error, "the %s group has no kind %.80q", cmp.Or(group, "core"), entry.Kind)
		}
	}
}

// Only app.k8s.io entries are read generously by the controller.
func spellingSeverity(app *application) Severity {
	if app.sig() {
		return Warning
	}
	return Error
}
