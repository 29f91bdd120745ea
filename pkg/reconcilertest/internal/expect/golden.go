package expect

import (
	"fmt"
	"os"
	"path/filepath"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// Golden compares the clusters' masked objects with a file.
func (m Matcher) Golden(path string) error {
	want, err := os.ReadFile(path)
	if err == nil {
		want, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), want)
	}
	if err != nil {
		return fmt.Errorf("%w: `go test -update-golden` writes it", err)
	}
	if diff := compare.Text(string(want), m.Clusters.State(m.Clusters.Mask()).String()); diff != "" {
		return fmt.Errorf("the objects differ from %s (-want +got); `go test -update-golden` rewrites it:\n%s", path, diff)
	}
	return nil
}

// WriteGolden writes the file that [Matcher.Golden] wants.
func (m Matcher) WriteGolden(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(m.Clusters.State(m.Clusters.Mask()).String()), 0o600)
}
