package instance

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// maxFinishedJobs bounds the records of one cluster. Further Jobs never get their TTL, and so stay.
const maxFinishedJobs = 32

var ttlField = []string{"spec", "ttlSecondsAfterFinished"}

func isJob(u *unstructured.Unstructured) bool {
	return u.GetKind() == "Job" && u.GetAPIVersion() == "batch/v1"
}

// expiringJob is a Job with a TTL, whose removal would pass for drift and run it again. It is therefore applied without
// the TTL until the owner's status holds its outcome. The TTL counts from the Job's end, so it is removed no later.
type expiringJob struct {
	lasting    *unstructured.Unstructured
	digest     string
	recordable bool
	// finished is nil until status holds the outcome.
	finished *v1alpha1.FinishedJob
}

func hasTTL(job *unstructured.Unstructured) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(job.Object, ttlField...)
	return ttl != nil
}

// expiring returns nil for any other object.
func expiring(manifest *unstructured.Unstructured, finished []v1alpha1.FinishedJob) *expiringJob {
	if !isJob(manifest) || !hasTTL(manifest) {
		return nil
	}
	j := &expiringJob{lasting: manifest.DeepCopy()}
	unstructured.RemoveNestedField(j.lasting.Object, ttlField...)
	// It came from JSON.
	spec, _ := json.Marshal(j.lasting.Object["spec"])
	sum := sha256.Sum256(append([]byte(manifest.GetNamespace()+"/"+manifest.GetName()), spec...))
	j.digest = hex.EncodeToString(sum[:8])
	if i := slices.IndexFunc(finished, func(f v1alpha1.FinishedJob) bool { return f.Digest == j.digest }); i >= 0 {
		j.finished = &finished[i]
	}
	return j
}

func (j *expiringJob) entry(it *item) reconciler.Object {
	switch {
	case j.finished == nil:
		return children.Replaceable(j.lasting)
	case it.live != nil && !hasTTL(it.live) && it.live.GetDeletionTimestamp() == nil:
		return it.Manifest
	default:
		// It may go at any moment, and an apply would then make it again.
		return children.Hold(it.Manifest)
	}
}

func (j *expiringJob) health() health.Result {
	if j.finished.Failed {
		return health.Result{Status: health.Failed, Message: "Job failed, and runs again when its spec changes"}
	}
	return health.Result{Status: health.Ready}
}

// justFinished reports whether the Job has an outcome that status does not hold yet.
func (j *expiringJob) justFinished(it *item) bool {
	return j.finished == nil && j.recordable && it.child.Settled && (hasCondition(it.live, "Complete") || hasCondition(it.live, "Failed"))
}

func hasCondition(obj *unstructured.Unstructured, name string) bool {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		c, _ := item.(map[string]any)
		return c["type"] == name && c["status"] == "True"
	})
}

func (l *listing) finishedJobs() (records []v1alpha1.FinishedJob) {
	for _, it := range l.items {
		switch {
		case it.done():
			records = append(records, *it.job.finished)
		case it.job != nil && it.job.justFinished(it):
			records = append(records, v1alpha1.FinishedJob{Digest: it.job.digest, Failed: hasCondition(it.live, "Failed")})
		}
	}
	return records
}
