package remoteresource

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// The most that is mirrored of one cluster's status, and of all together.
const (
	maxMirror  = 16 << 10
	maxMirrors = 256 << 10
)

func markClusters(resource *v1alpha1.RemoteResource, outcomes targets.Outcomes, sights map[string]*sight) {
	var entries []v1alpha1.RemoteStatus
	for _, o := range outcomes {
		var was v1alpha1.RemoteStatus
		if i := slices.IndexFunc(resource.Status.Clusters, func(c v1alpha1.RemoteStatus) bool { return c.Name == o.Name && !c.Leaving }); i >= 0 {
			was = resource.Status.Clusters[i]
		}
		entry := v1alpha1.RemoteStatus{Name: o.Name, Message: o.Message, Remote: was.Remote, Truncated: was.Truncated}
		seen := sights[o.Name]
		if o.State == targets.Synced && seen != nil {
			entry.Remote, entry.Truncated = mirror(seen.status, min(maxMirror, maxMirrors/len(outcomes)))
		}
		switch {
		case o.State == targets.Leaving:
			entry = v1alpha1.RemoteStatus{Name: o.Name, Status: v1alpha1.MemberTerminating, Leaving: true, Message: o.Message}
		case o.State == targets.Down:
			entry.Status = v1alpha1.MemberUnknown
		case targets.Failed(o.Err):
			entry.Status, entry.Message = v1alpha1.MemberFailed, targets.Brief(strings.TrimPrefix(o.Err.Error(), "cluster "+o.Name+": "))
		case o.State == targets.Synced && o.Err == nil && seen != nil:
			entry.Status, entry.Message = v1alpha1.MemberStatus(seen.Status), seen.Message
		case was.Name != "" && resource.Status.ObservedGeneration == resource.Generation:
			// A restart, which connects and fills its caches anew, is no news.
			entry = was
		default:
			entry.Status, entry.Message = v1alpha1.MemberInProgress, cmp.Or(o.Message, "not applied yet")
		}
		entries = append(entries, entry)
	}
	resource.Status.Clusters = entries
}

func markReady(resource *v1alpha1.RemoteResource, placed targets.Placed, missing []string) {
	conditions, clusters := resource.Status.Manage(), resource.Status.Clusters
	var message string
	some := func(statuses ...v1alpha1.MemberStatus) bool {
		i := slices.IndexFunc(clusters, func(c v1alpha1.RemoteStatus) bool { return !c.Leaving && slices.Contains(statuses, c.Status) })
		if i >= 0 {
			message = fmt.Sprintf("cluster %s: %s", clusters[i].Name, clusters[i].Message)
		}
		return i >= 0
	}
	undecided := placed.Undecided
	if len(clusters) > 0 {
		undecided += "; it stays where it is"
	}
	switch selecting := len(resource.Status.Placements); {
	case selecting > 1:
		conditions.MarkFalse(apis.ConditionReady, "PlacementConflict", "%s", undecided)
	case selecting == 0:
		conditions.MarkFalse(apis.ConditionReady, "NoPlacement", "%s", undecided)
	case placed.Undecided != "":
		conditions.MarkUnknown(apis.ConditionReady, "NotPlaced", "%s", undecided)
	case len(missing) > 0:
		conditions.MarkFalse(apis.ConditionReady, "SecretMissing", "no such Secret in the namespace %s: %s", resource.Namespace, targets.Few(missing))
	case some(v1alpha1.MemberFailed):
		conditions.MarkFalse(apis.ConditionReady, "Failed", "%s", message)
	case some(v1alpha1.MemberUnknown):
		conditions.MarkUnknown(apis.ConditionReady, "HealthUnknown", "%s", message)
	case some(v1alpha1.MemberInProgress, v1alpha1.MemberTerminating):
		conditions.MarkUnknown(apis.ConditionReady, "Progressing", "%s", message)
	default:
		conditions.MarkTrue(apis.ConditionReady)
	}
}

// mirror encodes a status in at most limit bytes, leaving out its largest fields if it must.
func mirror(status map[string]any, limit int) (remote *runtime.RawExtension, truncated bool) {
	fields := map[string]json.RawMessage{}
	for key, value := range status {
		if text, err := json.Marshal(withoutNulls(value)); err == nil && value != nil {
			fields[key] = text
		}
	}
	size := len("{}")
	for _, key := range slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(fields[a]), len(fields[b])), cmp.Compare(a, b))
	}) {
		if size += len(key) + len(`"":,`) + len(fields[key]); size > limit {
			delete(fields, key)
			truncated = true
		}
	}
	text, err := json.Marshal(fields)
	if err != nil || len(fields) == 0 {
		return nil, truncated
	}
	return &runtime.RawExtension{Raw: text}, truncated
}

// withoutNulls returns a copy that survives a merge patch unchanged, and so is not written again by every reconcile.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		clean := make(map[string]any, len(value))
		for key, item := range value {
			if item != nil {
				clean[key] = withoutNulls(item)
			}
		}
		return clean
	case []any:
		clean := make([]any, len(value))
		for i, item := range value {
			clean[i] = withoutNulls(item)
		}
		return clean
	default:
		return value
	}
}
