package convert

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// corpusFolder reads one folder of other projects' files, each of which holds one document.
func corpusFolder(t *testing.T, name string) []manifest.Document {
	t.Helper()
	root := os.Getenv("TRIMTAB_CORPUS")
	if root == "" {
		t.Skip("TRIMTAB_CORPUS is not set: run make corpus")
	}
	documents, err := manifest.Reader{}.Read(filepath.Join(root, name))
	if err != nil || len(documents) == 0 {
		t.Fatalf("reading %s: %d documents, error %v", name, len(documents), err)
	}
	return documents
}

// withComponents adds to an ApplicationConfiguration the nearest Component of each name that it uses.
func withComponents(all []manifest.Document, at int) []manifest.Document {
	group := []manifest.Document{all[at]}
	uses, _ := dig(all[at].Object, "spec", "components").([]any)
	for _, use := range uses {
		name, _ := dig(use, "componentName").(string)
		if revision, ok := dig(use, "revisionName").(string); ok {
			name = revisionSuffix.ReplaceAllString(revision, "")
		}
		nearest := -1
		for i, doc := range all {
			u := doc.Unstructured()
			if u.GetKind() == "Component" && u.GetName() == name && (nearest < 0 || max(i-at, at-i) < max(nearest-at, at-nearest)) {
				nearest = i
			}
		}
		if nearest >= 0 {
			group = append(group, all[nearest])
		}
	}
	return group
}

func TestCorpusConverts(t *testing.T) {
	for _, folder := range []string{"oam", "crossplane", "sig-apps"} {
		t.Run(folder, func(t *testing.T) {
			all, counts, rendered := corpusFolder(t, folder), map[Outcome]int{}, 0
			for i, doc := range all {
				group := []manifest.Document{doc}
				switch doc.Unstructured().GetKind() {
				case "Component":
					continue
				case "ApplicationConfiguration":
					group = withComponents(all, i)
				}
				result, err := Convert(t.Context(), group, Options{Renderer: renderer})
				if err != nil {
					t.Errorf("%s: %v", doc.File, err)
					continue
				}
				outcome := worst(result)
				counts[outcome]++
				explained := slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Severity != Note })
				if explained == (outcome == Clean) {
					t.Errorf("%s is %s, with findings %v", doc.File, outcome, result.Findings)
				}
				if outcome == Clean && folder == "oam" {
					objects := renderAll(t, result)
					if rendered += len(objects); len(objects) == 0 {
						t.Errorf("%s is clean, and renders nothing", doc.File)
					}
				}
			}
			t.Logf("%d clean, %d lossy, %d refused; %d objects rendered", counts[Clean], counts[Lossy], counts[LeftOut], rendered)
			if counts[Clean] == 0 {
				t.Error("nothing converts cleanly")
			}
		})
	}
}
