package docs

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite stale blocks from their sources")

var (
	sourced = []string{"go", "golang", "yaml", "yml"}
	source  = regexp.MustCompile(`^<!-- source: (\S.*) -->$`)
	excused = []string{"<!-- no source: output -->", "<!-- no source: another project's code -->"}
)

// refresh returns the page with each block as its source has it.
func refresh(repo fs.FS, p page) (string, error) {
	lines := slices.Clone(p.lines)
	var errs []error
	for _, b := range slices.Backward(p.blocks) {
		fail := func(err error) { errs = append(errs, fmt.Errorf("%s:%d: %w", p.name, b.open+1, err)) }
		above := strings.TrimSpace(lines[max(b.open-1, 0)])
		switch match := source.FindStringSubmatch(above); {
		case b.end == len(p.lines):
			fail(errors.New("the block is never closed"))
		case match != nil:
			words := strings.Fields(match[1])
			text, err := excerpt(repo, words[0], words[1:])
			if err != nil {
				fail(err)
				continue
			}
			body := strings.Split(text, "\n")
			for i, line := range body {
				if line != "" {
					body[i] = b.indent + line
				}
			}
			lines = slices.Replace(lines, b.open+1, b.end, body...)
		case slices.Contains(sourced, b.language) && !slices.Contains(excused, above):
			fail(errors.New("the block needs <!-- source: FILE [PART...] --> on the line above; see go doc ./test/docs"))
		}
	}
	return strings.Join(lines, "\n"), errors.Join(errs...)
}

func TestBlocks(t *testing.T) {
	for _, p := range manual(t) {
		fresh, err := refresh(os.DirFS(root), p)
		if err != nil {
			t.Error(err)
		}
		switch diff := cmp.Diff(strings.Split(fresh, "\n"), p.lines); {
		case diff == "":
		case !*update:
			t.Errorf("%s is stale, so run `make generate` (-source +page):\n%s", p.name, diff)
		default:
			if err := os.WriteFile(filepath.Join(root, p.name), []byte(fresh), 0o644); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestRefresh(t *testing.T) {
	repo := fstest.MapFS{
		"examples/a/a.go":        {Data: []byte("package a\n\n// T is.\ntype T int\n\nfunc (t *T) M() {\n\t// why\n}\n\nvar V = 1\n")},
		"examples/a/a_test.go":   {Data: []byte(`package a // reads "two.yaml"`)},
		"examples/a/two.yaml":    {Data: []byte("kind: K\nmetadata: {name: p}\n---\nkind: K\nmetadata: {name: q}\n")},
		"examples/a/unused.yaml": {},
		"examples/b/b.go":        {},
		"pkg/c.go":               {},
	}
	for _, tc := range []struct{ above, language, want, refused string }{
		{"<!-- source: examples/a/a.go V T T.M -->", "go", "var V = 1\n\ntype T int\n\nfunc (t *T) M() {\n\t// why\n}", ""},
		{"<!-- source: examples/a/two.yaml K/q -->", "yaml", "kind: K\nmetadata: {name: q}", ""},
		{"<!-- source: examples/a/two.yaml -->", "yaml", "kind: K\nmetadata: {name: p}\n---\nkind: K\nmetadata: {name: q}", ""},
		{"<!-- no source: output -->", "yaml", "old", ""},
		{"", "sh", "old", ""},
		{"", "go", "old", "page.md:2: the block needs"},
		{"<!-- no source: too long -->", "yml", "old", "the block needs"},
		{"<!-- source: examples/a/two.yaml K -->", "yaml", "old", "2 parts named K"},
		{"<!-- source: examples/a/a.go M -->", "go", "old", "0 parts named M"},
		{"<!-- source: examples/a/gone.go -->", "go", "old", "does not exist"},
		{"<!-- source: examples/a/unused.yaml -->", "yaml", "old", "no test runs it"},
		{"<!-- source: examples/b/b.go -->", "go", "old", "has no test"},
		{"<!-- source: pkg/c.go -->", "go", "old", "is not a test"},
	} {
		text := func(body string) string { return tc.above + "\n```" + tc.language + "\n" + body + "\n```\n" }
		got, err := refresh(repo, parse("page.md", text("old")))
		if (err == nil) != (tc.refused == "") || err != nil && !strings.Contains(err.Error(), tc.refused) {
			t.Errorf("%s: got the error %v, want %q", tc.above, err, tc.refused)
		}
		if diff := cmp.Diff(text(tc.want), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.above, diff)
		}
	}
}
