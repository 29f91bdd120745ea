package revision

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestVersionPinsNameContent(t *testing.T) {
	page := func(template string) Version {
		return Version{Definition: render.Definition{Kind: render.ComponentKind, Namespace: "here", Name: "page", Template: template}}
	}
	var history []*v1alpha1.StoredRevision
	for i, template := range []string{"first", "damaged", "plain", "bold"} {
		data, err := seal(page(template))
		if err != nil {
			t.Fatal(err)
		}
		stored := named(template)
		stored.Data.Raw, stored.Labels = data, map[string]string{labelNumber: fmt.Sprint(i + 1)}
		history = append(history, stored)
	}
	history[1].Data = *raw(`{}`)
	elsewhere := page("plain")
	elsewhere.Definition.Namespace = "elsewhere"
	own, open := openable[Version](history)
	for pin, want := range map[string]string{
		page("plain").PinAt(3):    "is plain",
		page("plain").PinAt(4):    "is plain",
		page("plain").PinAt(9):    "is plain",
		elsewhere.PinAt(3):        "is plain",
		page("other").PinAt(3):    string(NotFound),
		"v1":                      "is first",
		"v2":                      string(Unreadable),
		"v4":                      "is bold",
		"v5":                      string(NotFound),
		"1-" + elsewhere.Digest(): string(NotFound),
	} {
		v, err := resolveVersion(own, pin, open)
		if got := fmt.Sprintf("is %s, %s: %v", v.Definition.Template, reasonOf(err), err); !strings.Contains(got, want) {
			t.Errorf("page@%s %s, want %q", pin, got, want)
		}
	}
}
