package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	inlineCode  = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	hasScheme   = regexp.MustCompile(`^[a-z]+:`)
	heading     = regexp.MustCompile(`^#{1,6} +(.*\S)`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// anchors names the headings as GitHub does.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, line := range p.prose() {
		if match := heading.FindStringSubmatch(line); match != nil {
			base := strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(match[1], "")), " ", "-")
			anchor := base
			for n := 1; anchors[anchor]; n++ {
				anchor = fmt.Sprintf("%s-%d", base, n)
			}
			anchors[anchor] = true
		}
	}
	return anchors
}

// linkFaults returns the relative links that lead nowhere, and the pages in docs/ that no other page leads to.
func linkFaults(repo fs.FS, pages []page) (faults []string) {
	anchors, reached := map[string]map[string]bool{}, map[string]bool{}
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages {
		for i, line := range p.prose() {
			for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(line, ""), -1) {
				target := match[1] + match[2]
				if hasScheme.MatchString(target) {
					continue
				}
				file, anchor, _ := strings.Cut(target, "#")
				if file == "" {
					file = p.name
				} else {
					file = path.Join(path.Dir(p.name), file)
				}
				reached[file] = reached[file] || file != p.name
				if _, err := fs.Stat(repo, file); err != nil || anchor != "" && !anchors[file][anchor] {
					faults = append(faults, fmt.Sprintf("%s:%d: %s leads nowhere", p.name, i+1, target))
				}
			}
		}
	}
	for _, p := range pages {
		if strings.HasPrefix(p.name, "docs/") && !reached[p.name] {
			faults = append(faults, p.name+": no page links to it")
		}
	}
	return faults
}

func TestLinks(t *testing.T) {
	for _, fault := range linkFaults(os.DirFS(root), manual(t)) {
		t.Error(fault)
	}
}

func TestLinkFaults(t *testing.T) {
	pages := []page{
		parse("README.md", "# Top\n[a](docs/a.md#the-env-trait-1) [top](#top) [far](https://example.com) `f[T](x)`\n"+
			"[gone](docs/gone.md) [comment](docs/a.md#comment)\n[name]: docs/lost.md"),
		parse("docs/a.md", "## The `env` trait\n## The `env` trait!\n```sh\n# comment\n[x](y)\n```\n[up](../README.md) [out](../../x)"),
		parse("docs/alone.md", "# Self\n[self](#self)"),
	}
	want := []string{
		"README.md:3: docs/gone.md leads nowhere", "README.md:3: docs/a.md#comment leads nowhere",
		"README.md:4: docs/lost.md leads nowhere", "docs/a.md:7: ../../x leads nowhere", "docs/alone.md: no page links to it",
	}
	got := linkFaults(fstest.MapFS{"README.md": {}, "docs/a.md": {}, "docs/alone.md": {}}, pages)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
