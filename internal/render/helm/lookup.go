package helm

import (
	"encoding/json"
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// maxLookups bounds the distinct lookups of one render. Each costs the controller a watch.
const maxLookups = 100

// cluster answers lookups from a release, and notes those that it could not.
type cluster struct {
	// answers is nil with no release.
	answers    map[render.Lookup]json.RawMessage
	asked      []render.Lookup
	unanswered bool
}

func newCluster(release *render.Release) *cluster {
	if release == nil {
		return &cluster{}
	}
	c := &cluster{answers: map[render.Lookup]json.RawMessage{}}
	for _, answer := range release.Answers {
		c.answers[answer.Lookup] = answer.Object
	}
	return c
}

func (c *cluster) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	l := render.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	if !slices.Contains(c.asked, l) {
		if len(c.asked) == maxLookups {
			return nil, fmt.Errorf("a chart may make at most %d different lookups", maxLookups)
		}
		c.asked = append(c.asked, l)
	}
	answer, answered := c.answers[l]
	c.unanswered = c.unanswered || !answered && c.answers != nil
	object := map[string]any{}
	if len(answer) == 0 {
		return object, nil
	}
	return object, utiljson.Unmarshal(answer, &object)
}
