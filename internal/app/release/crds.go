package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// chartAnnotation holds "CHART VERSION DIGEST" on an object from crds/. No instance owns such an object, so any number
// can share it.
const chartAnnotation = "trimtab.dev/chart"

// crdAction is what to do with an object of crds/.
type crdAction int

const (
	leaveCRD crdAction = iota
	writeCRD
	// extendCRD writes it unless that would drop a field or a version.
	extendCRD
)

// compareVersions puts what is not a version before all that are.
func compareVersions(a, b string) int {
	first, errA := semver.NewVersion(a)
	second, errB := semver.NewVersion(b)
	switch {
	case errA != nil:
		return -1
	case errB != nil:
		return 1
	}
	return first.Compare(second)
}

// crdActionFor never goes back to an older chart's CRD, and leaves alone one that another chart or installer made.
func crdActionFor(live metav1.Object, s *state, chart, version, digest string) crdAction {
	if live == nil {
		return writeCRD
	}
	source := strings.Fields(live.GetAnnotations()[chartAnnotation])
	if len(source) == 0 && s.TakenOver {
		source = []string{chart, s.NewestChart, ""}
	}
	if len(source) != 3 || source[0] != chart || source[2] == digest || s.Phase != pre || s.Operation == rollback {
		return leaveCRD
	}
	switch compareVersions(version, source[1]) {
	case 1:
		// Somebody else may have put a newer one in place of what was taken over.
		if source[2] == "" && live.GetLabels()[render.LabelComponent] != s.Instance {
			return extendCRD
		}
		return writeCRD
	case 0:
		return extendCRD
	}
	return leaveCRD
}

// installCRDs creates those of crds/ that are missing, and before an install or upgrade brings the others forward.
func (r *Release) installCRDs(ctx context.Context) (wait *Wait, err error) {
	if len(r.chart.CRDKinds) == 0 {
		return nil, nil
	}
	var digest string
	if r.state.Phase == pre {
		digest = r.crdDigest()
	}
	var crds []json.RawMessage
	for i, id := range r.chart.CRDKinds {
		live, err := r.site.destination.follow(ctx, id)
		if err != nil {
			return refused(reasonCRDFailed, id.Kind+" "+id.Name, id, err)
		}
		action := crdActionFor(live, &r.state, r.chart.Name, r.chart.Version, digest)
		if action == leaveCRD {
			continue
		}
		if crds == nil {
			if err := json.Unmarshal(r.chart.CRDs, &crds); err != nil {
				return nil, err
			}
		}
		written, err := r.writeCRD(ctx, id, crds[i], action, live == nil)
		if err != nil {
			return refused(reasonCRDFailed, id.Kind+" "+id.Name, id, err)
		}
		if written {
			wait = &Wait{Reason: reasonWaitingForCRDs, Message: "waiting for the server to serve the kinds in crds/", Retry: retrySoon}
		}
	}
	return wait, nil
}

func (r *Release) crdDigest() string { return fmt.Sprintf("%.8x", sha256.Sum256(r.chart.CRDs)) }

func (r *Release) writeCRD(ctx context.Context, id render.Lookup, text []byte, action crdAction, missing bool) (written bool, err error) {
	desired := &unstructured.Unstructured{}
	if err := desired.UnmarshalJSON(text); err != nil {
		return false, err
	}
	client, err := r.site.destination.client(ctx, id)
	if err != nil {
		return false, err
	}
	desired.SetNamespace("")
	annotations := desired.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[chartAnnotation] = r.chart.Name + " " + r.chart.Version + " " + r.crdDigest()
	desired.SetAnnotations(annotations)
	// The cache may be behind another instance's write, so the server has the last word.
	if missing {
		_, err := client.Create(ctx, desired, metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			return true, nil
		}
		return true, err
	}
	live, err := client.Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil || crdActionFor(live, &r.state, r.chart.Name, r.chart.Version, r.crdDigest()) != action {
		return false, err
	}
	if lost := lostField(live, desired); action == extendCRD && lost != "" {
		reconciler.Warningf(ctx, "CRDKept", "%s %s is not updated, since the chart's lacks %s", id.Kind, id.Name, lost)
		return false, nil
	}
	desired.SetResourceVersion(live.GetResourceVersion())
	_, err = client.Apply(ctx, id.Name, desired, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return true, err
}

// lostField returns a version or a field that only the live CRD has, or "".
func lostField(live, desired *unstructured.Unstructured) (lost string) {
	kept := valuesOf(desired)
	for path := range valuesOf(live) {
		declares := strings.HasSuffix(path, ".type") || strings.HasSuffix(path, "].served") || strings.HasSuffix(path, "preserve-unknown-fields")
		if _, ok := kept[path]; !ok && declares && strings.HasPrefix(path, "spec.versions[") && (lost == "" || path < lost) {
			lost = path
		}
	}
	return lost
}
