package apply

import (
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

const ttlField = "ttlSecondsAfterFinished"

// adjustable are the fields of a Job's spec that say how it is run, and not what it does.
var adjustable = []string{ttlField, "suspend", "parallelism", "activeDeadlineSeconds"}

// HasTTL reports whether Kubernetes removes a Job some time after it has finished.
func HasTTL(job kube.Object) bool {
	switch job := job.(type) {
	case *batchv1.Job:
		return job.Spec.TTLSecondsAfterFinished != nil
	case *unstructured.Unstructured:
		return fields.Child(job.Object, "spec")[ttlField] != nil
	}
	return false
}

// prepareJob drops what the server generated in an exported Job, and would refuse. It also withholds the TTL until the
// Job may be removed. The TTL counts from the Job's end, so that happens no later.
func prepareJob(content object, withTTL bool) {
	spec := fields.Child(content, "spec")
	if !withTTL {
		delete(spec, ttlField)
	}
	if spec["manualSelector"] == true {
		return
	}
	for _, key := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
		if fields.Child(fields.Child(spec, "selector"), "matchLabels")[key] != nil {
			delete(spec, "selector")
		}
		unstructured.RemoveNestedField(content, "metadata", "labels", key)
		unstructured.RemoveNestedField(spec, "template", "metadata", "labels", key)
	}
}

// JobSpec sums what a desired Job does.
func JobSpec(scope *ownership.Scope, d *Desired) (string, error) {
	m, err := build(scope, d, nil)
	if err != nil {
		return "", err
	}
	content := m.content
	for _, p := range slices.Concat(m.ignore, m.once) {
		content = p.Blank(content, content, false)
	}
	spec := maps.Clone(fields.Child(content, "spec"))
	maps.DeleteFunc(spec, func(name string, _ any) bool { return slices.Contains(adjustable, name) })
	sum, _ := fields.Hash(spec)
	return shortSum(sum, 10), nil
}

// RunsSpec reports whether a live Job does what the desired one does.
func RunsSpec(scope *ownership.Scope, d *Desired, live kube.Object) bool {
	c, err := newComparison(scope, d, live)
	return err == nil && !slices.ContainsFunc(c.specFields(), func(name string) bool {
		return !slices.Contains(adjustable, name) && c.changed(name)
	})
}
