package docs

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

const root = "../.."

// A page is a Markdown file, split at its fences.
type page struct {
	name   string
	lines  []string
	blocks []block
}

// A block is fenced code: lines[open] and lines[end] are its fences.
type block struct {
	language, indent string
	open, end        int
}

func parse(name, text string) page {
	p := page{name: name, lines: strings.Split(text, "\n")}
	for i := 0; i < len(p.lines); i++ {
		line := strings.TrimLeft(p.lines[i], " ")
		if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
			continue
		}
		info := strings.TrimLeft(line, line[:1])
		fence := strings.TrimSuffix(line, info)
		b := block{indent: strings.TrimSuffix(p.lines[i], line), open: i}
		b.language, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(info)), " ")
		for i++; i < len(p.lines) && strings.TrimSpace(p.lines[i]) != fence; {
			i++
		}
		b.end = i
		p.blocks = append(p.blocks, b)
	}
	return p
}

// prose returns the lines with those of blocks blanked.
func (p page) prose() []string {
	lines := append([]string{}, p.lines...)
	for _, b := range p.blocks {
		clear(lines[b.open:min(b.end+1, len(lines))])
	}
	return lines
}

// manual returns the Markdown files at the top of the repository, in docs/ and in examples/.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	repo := os.DirFS(root)
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && top != "." && top != "docs" && top != "examples":
			return fs.SkipDir
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		pages = append(pages, parse(name, string(text)))
		return err
	})
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages, and the error %v", len(pages), err)
	}
	return pages
}
