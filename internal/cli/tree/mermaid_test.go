package tree

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

func TestMermaidDrawsEachObjectOnce(t *testing.T) {
	app := func(name string, members ...Node) Node {
		return Node{Group: "trimtab.dev", Kind: "Application", Namespace: "ns", Name: name, Status: health.Ready, Members: members}
	}
	job := Node{Group: "batch", Kind: "Job", Namespace: "ns", Name: "j", Status: health.Failed, Message: "no luck"}
	cycle := app("a")
	cycle.Collapsed = "a cycle"
	b := app("b", cycle, job)
	b.Unlisted = 3
	want := `flowchart LR
  n0["Application.trimtab.dev ns/a<br>Ready"]:::ready
  n1["Application.trimtab.dev ns/b<br>Ready"]:::ready
  n0 --> n1
  n2["Job j<br>Failed#58; no luck"]:::failed
  n0 --> n2
  n1 --> n0
  n1 --> n2
  n1 -.-> more1["and 3 more that the status does not list"]
` + mermaidClasses
	if diff := cmp.Diff(want, Mermaid([]Node{app("a", b, job), b})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMermaidTextIsInertAndLosesNothing(t *testing.T) {
	entity, syntax := regexp.MustCompile(`#\d+;`), regexp.MustCompile("[][\"<>{}|%`*_#;:&$\\\\@]|direction\\s")
	for _, text := range []string{
		`"] --> x["`, `<img src=x onerror=alert(1)>`, `%%{init: {"theme":"dark"}}%%`, "`**bold**`",
		"direction TB", "direction\u00a0LR", "#quot; &lt; fa:fa-bomb $$x$$", `style n0 fill:#f00; click n0 "x" \`, "größe 日本 🚀",
	} {
		got := mermaidText(text)
		if found := syntax.FindString(entity.ReplaceAllString(got, "e")); found != "" || strings.Contains(got, "\u00a0") {
			t.Errorf("%q became %q, which holds syntax", text, got)
		}
		decoded := entity.ReplaceAllStringFunc(got, func(e string) string {
			code, _ := strconv.Atoi(e[1 : len(e)-1])
			return string(rune(code))
		})
		if decoded != text {
			t.Errorf("%q reads as %q", text, decoded)
		}
	}
	if got, want := mermaidText("a\n\x1b\u202eb"), "a\ufffd\ufffd\ufffdb"; got != want {
		t.Errorf("controls: got %q, want %q", got, want)
	}
}
