package revision

import (
	"context"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// digestLength is how many hexadecimal digits of a digest a pin holds.
const digestLength = 12

var pinPattern = regexp.MustCompile(`^((?:.+-)?v[0-9]+)-([0-9a-f]{12})$`)

// SplitPin returns the parts of a binding's pin, APPLICATION-vN-DIGEST, or of a definition's, vN-DIGEST. The digest is
// empty for a bare name.
func SplitPin(pin string) (name, digest string) {
	if parts := pinPattern.FindStringSubmatch(pin); parts != nil {
		return parts[1], parts[2]
	}
	return pin, ""
}

// PinOf returns the pin that names a stored revision's content.
func PinOf(stored metav1.Object) string {
	return strings.TrimSuffix(stored.GetName()+"-"+shortDigest(stored.GetLabels()[labelDigest]), "-")
}

// Digest is the part of a pin that names c.
func (c Content) Digest() string {
	digest, _, _ := c.digest() // It was decoded from JSON, so it encodes.
	return shortDigest(digest)
}

func shortDigest(digest string) string {
	if _, sum, _ := strings.Cut(digest, "-"); len(sum) >= digestLength {
		return sum[:digestLength]
	}
	return ""
}

// FindPin returns the revision that a pin stands for, among those of one Application.
//
// A digest decides alone, since another cluster may have given the same content another number. A bare name could be
// any content, so it stands only for a revision that was stored before pins had digests.
func FindPin[T metav1.Object](revisions []T, pin string) (found T, ok bool) {
	name, digest := SplitPin(pin)
	for _, r := range revisions {
		labels := r.GetLabels()
		matches := digest != "" && digest == shortDigest(labels[labelDigest])
		if r.GetName() == name && (matches || digest == "" && labels[labelMigrated] != "") {
			return r, true
		}
		if matches && (!ok || numberOf(r) < numberOf(found)) {
			found, ok = r, true
		}
	}
	return found, ok
}

// LoadPin returns the revision of app that a binding's spec.revision stands for.
func (r *Reader) LoadPin(ctx context.Context, app *v1alpha1.Application, pin string) (Content, error) {
	of := series{applicationKind, app}
	name, _ := SplitPin(pin)
	if of.number(name) == 0 {
		return Content{}, errorf(NotFound, "%q is not a pin of Application %q: %s", pin, app.Name, seeHistory(app))
	}
	own, err := r.list(ctx, of)
	if err != nil {
		return Content{}, err
	}
	named := func(e entry) bool { return e.Name == name }
	if _, ok := FindPin(own, pin); !ok && !slices.ContainsFunc(own, named) {
		// The cache may be behind.
		e, err := of.fetch(ctx, r, of.number(name))
		if err != nil {
			return Content{}, err
		} else if e != nil {
			own = append(own, e)
		}
	}
	found, ok := FindPin(own, pin)
	if !ok {
		return Content{}, pinError(app, own, pin)
	}
	return load[Content](ctx, r, app.Namespace, found.Name, func(stored metav1.Object) bool {
		_, same := FindPin([]metav1.Object{stored}, pin)
		return same && of.has(stored)
	})
}

// pinError says why a pin stands for none of an Application's revisions.
func pinError[T metav1.Object](app *v1alpha1.Application, own []T, pin string) error {
	name, digest := SplitPin(pin)
	i := slices.IndexFunc(own, func(r T) bool { return r.GetName() == name })
	switch {
	case i < 0:
		return errorf(NotFound, "revision %s does not exist: %s", pin, seeHistory(app))
	case digest == "":
		return errorf(PinNeedsDigest, "spec.revision %s has no digest, so after a restore it could stand for other content: "+
			"check `trimtab history %s %[1]s -n %[3]s`, and to pin that, write %s", pin, app.Name, app.Namespace, PinOf(own[i]))
	}
	return errorf(NotFound, "revision %s does not exist, and %s holds other content: restore the revision, or promote again", pin, name)
}

func seeHistory(app *v1alpha1.Application) string {
	return "`trimtab history " + app.Name + " -n " + app.Namespace + "` lists those there are"
}
