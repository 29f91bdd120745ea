package apply

import (
	"context"
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
)

// mutatedFields returns the fields of an adopted object's spec that differ from the desired ones only by what admission
// does to a new object. Nothing records what its installer asked for, so a dry run under another name shows that.
func (t *task) mutatedFields(ctx context.Context, c *comparison) ([]string, error) {
	content := c.withOwnership(c.content, "", "")
	metadata := fields.Child(content, "metadata")
	metadata["generateName"] = t.Name
	delete(metadata, "name")
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	created, err := t.Client.Dry().Create(ctx, t.Ref, body)
	if client.Unanswered(err) {
		return nil, err
	} else if err != nil {
		return nil, nil //nolint:nilerr // The check before a replacement reports the refusal.
	}
	admitted, err := Content(created)
	if err != nil {
		return nil, err
	}
	if c.Kind == ownership.Job {
		prepareJob(admitted, true)
		for _, key := range []string{batchv1.JobNameLabel, "job-name"} {
			unstructured.RemoveNestedField(admitted, "spec", "template", "metadata", "labels", key)
		}
	}
	return slices.DeleteFunc(c.specFields(), func(name string) bool {
		value := fields.Child(admitted, "spec")[name]
		return value == nil || !fields.Contains(value, fields.Child(c.live, "spec")[name])
	}), nil
}
