//go:build unix

package scaffold

import (
	"testing"

	// OpenCensus requires a genproto that still holds packages which have since moved to modules of their own. A Go
	// workspace finds them twice, unless go.mod requires a later one, and go mod tidy keeps only what is imported.
	_ "google.golang.org/genproto/protobuf/field_mask"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
)

func TestInAWorkspace(t *testing.T) {
	slow(t)
	term := write(t, names{"example.com/website", scaffold.API{Group: "web.example.com", Version: "v1", Kind: "Website"}})
	term.env = append(term.env, "GOWORK=", "CHECKOUT="+checkout(t))
	term.run(`go work init .; go list -deps -test ./... tool`)
	term.run(`go work use "$CHECKOUT"; go list -deps -test ./... tool`)
}
