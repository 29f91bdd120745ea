package main

import (
	"fmt"
	"go/parser"
	"go/token"
	"strings"
)

// commentsPage joins the sections of packages' comments, which is all from each one's first heading on. Those are written
// for users, and stand beside the code so that they change with it.
func commentsPage(title, intro string, folders ...string) func(*page) error {
	return func(p *page) error {
		p.printf("# %s\n\n%s\n", title, intro)
		for _, folder := range folders {
			file, err := parser.ParseFile(token.NewFileSet(), folder+"/doc.go", nil, parser.PackageClauseOnly|parser.ParseComments)
			if err != nil {
				return err
			}
			_, sections, found := strings.Cut(file.Doc.Text(), "\n# ")
			if !found {
				return fmt.Errorf("the package comment in %s/doc.go has no heading", folder)
			}
			p.printf("\n")
			for line := range strings.Lines(prose("# " + sections)) {
				if strings.HasPrefix(line, "# ") {
					line = "#" + line
				}
				p.WriteString(line)
			}
		}
		return nil
	}
}
