package revision

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// The labels are part of the stored format. They say all that is needed to tell that nothing changed, so that caches can
// hold metadata alone. None is taken from the owner, whose selectors therefore do not match.
const (
	// LabelKind is on everything that this package stores, and holds the owner's kind.
	LabelKind   = "revisions.trimtab.dev/kind"
	labelOwner  = "revisions.trimtab.dev/owner"
	labelNumber = "revisions.trimtab.dev/number"
	labelDigest = "revisions.trimtab.dev/digest"
	// labelSource is the owner's UID and generation.
	labelSource = "revisions.trimtab.dev/source"
	// labelMigrated is on what was first stored as a ControllerRevision.
	labelMigrated = "revisions.trimtab.dev/migrated"
	// labelVersion is a hash of spec.version, and labelNamed is on those that hold what it was first given to.
	labelVersion = "revisions.trimtab.dev/version"
	labelNamed   = "revisions.trimtab.dev/named"
)

const (
	applicationKind = "Application"
	bindingKind     = "ApplicationBinding"
)

// infixes keep the names of different kinds apart.
var infixes = map[string]string{
	applicationKind: "-v", bindingKind: "-snapshot-", string(render.ComponentKind): "-component-", string(render.TraitKind): "-trait-",
}

// entry is what is known of a stored copy without fetching it.
type entry = *metav1.PartialObjectMetadata

// series is the numbered copies of one object.
type series struct {
	kind  string
	owner metav1.Object
}

func (s series) name(number int64) string {
	return numbered(s.owner.GetName(), infixes[s.kind], number)
}

func (s series) labels() labels.Set {
	return labels.Set{LabelKind: s.kind, labelOwner: shorten(s.owner.GetName(), 63)}
}

func (s series) selector() labels.Selector { return labels.SelectorFromValidatedSet(s.labels()) }

// has tells whether an object is one of the series. One with no controller is, as after a restore or an orphaning
// delete. One that an earlier owner of the same name left for the garbage collector is not.
func (s series) has(stored metav1.Object) bool {
	controller := metav1.GetControllerOfNoCopy(stored)
	return stored.GetLabels()[LabelKind] == s.kind && stored.GetLabels()[labelOwner] == shorten(s.owner.GetName(), 63) &&
		stored.GetName() == s.name(numberOf(stored)) && (controller == nil || controller.UID == s.owner.GetUID())
}

// own returns those of the series, the newest first.
func (s series) own(all []entry) []entry {
	own := slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return !s.has(e) })
	slices.SortFunc(own, func(a, b entry) int { return cmp.Compare(numberOf(b), numberOf(a)) })
	return own
}

func numberOf(stored metav1.Object) int64 {
	number, _ := strconv.ParseInt(stored.GetLabels()[labelNumber], 10, 64)
	return number
}

// number is that of a name in the series, and otherwise 0.
func (s series) number(name string) int64 {
	return numberIn(s.owner.GetName(), infixes[s.kind], name)
}
