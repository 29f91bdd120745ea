//go:build linux

package soak

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
)

// hookedChart has Jobs that say which event and values they are for. The first is replaced by its next, and the second
// is deleted once it has succeeded, so that only the release's record tells that it ran.
func hookedChart() charttest.Chart {
	hook := func(name, events, policy string) string {
		return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, spec: {%s}, metadata: {name: %s,
  annotations: {helm.sh/hook: %q, helm.sh/hook-delete-policy: %s, text: "{{ .Values.text }}"}}}`, jobTemplate, name, events, policy)
	}
	return charttest.Chart{Name: "hooked", Version: "1.0.0", Files: map[string]string{
		"templates/note.yaml":   `{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "{{ .Values.text }}"}}`,
		"templates/before.yaml": hook("before", "pre-install,pre-upgrade", "before-hook-creation"),
		"templates/after.yaml":  hook("after", "post-install,post-upgrade", "hook-succeeded"),
		"templates/drain.yaml":  hook("drain", "pre-delete", "hook-succeeded"),
	}}
}

// withHooks installs a chart, upgrades it for as long as another fault lasts, and deletes it. Each hook must run once for
// each of its events, in order.
func (r *rig) withHooks(other fault) fault {
	return func(random *rand.Rand) (string, error) {
		s := r.newScene(hooked)
		s.apply(configMaps, "chart", "binaryData: {c.tgz: "+base64.StdEncoding.EncodeToString(hookedChart().Archive())+"}")
		s.apply(definitions, "chart", "spec: {schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}}")
		changes := s.record(jobs)
		if s.err != nil {
			return "", s.err
		}

		var over atomic.Bool
		var want []string
		done := make(chan struct{})
		go func() {
			defer close(done)
			text := ""
			for n := 0; s.err == nil && (n < lasting(1, 3) || !over.Load()); n++ {
				text = fmt.Sprint("v", n)
				s.apply(applications, "shop", "spec: {components: [{name: db, type: chart, properties: {text: "+text+"}}]}")
				s.awaitReady(applications, "shop")
				s.awaitText("note", text)
				want = append(want, "before "+text, "after "+text)
			}
			s.delete(applications, "shop")
			s.awaitGone(applications, "shop")
			want = append(want, "drain "+text)
		}()
		proof, err := other(random)
		over.Store(true)
		<-done

		var got []string
		for _, c := range changes() {
			if c.kind == watch.Added {
				got = append(got, c.GetName()+" "+c.GetAnnotations()["text"])
			}
		}
		s.do(func() error { return unless(slices.Equal(got, want), "the hooks that ran are %q, want %q", got, want) })
		return fmt.Sprintf("%s; meanwhile %d hooks ran once each", proof, len(got)), errors.Join(err, s.end())
	}
}
