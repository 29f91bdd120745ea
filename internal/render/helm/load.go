package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// The limits on an archive. The last three count its subcharts in.
const (
	maxArchive  = 4 << 20
	maxExpanded = 32 << 20
	maxFiles    = 5000
	maxNesting  = 5
)

var errExpanded = fmt.Errorf("it expands to more than %d MiB", maxExpanded>>20)

// load reads an archive, and holds it to the name and version that the definition gives.
func load(pin *v1alpha1.Helm, archive []byte) (*chart.Chart, error) {
	if len(archive) == 0 {
		return nil, errors.New("the chart's archive is missing")
	}
	if len(archive) > maxArchive {
		return nil, fmt.Errorf("the chart's archive is larger than %d MiB", maxArchive>>20)
	}
	var c *chart.Chart
	err := new(budget).walk(bytes.NewReader(archive), 0)
	if err == nil {
		c, err = loader.LoadArchive(bytes.NewReader(archive))
	}
	if err != nil {
		return nil, fmt.Errorf("the chart's archive is not usable: %w", err)
	}
	switch version := c.Metadata.Version; {
	case pin != nil && pin.Version != "" && strings.TrimPrefix(pin.Version, "v") != strings.TrimPrefix(version, "v"):
		return nil, fmt.Errorf("the archive holds version %s of the chart, and the definition pins %s", version, pin.Version)
	case c.Metadata.APIVersion != chart.APIVersionV1 && c.Metadata.APIVersion != chart.APIVersionV2:
		return nil, fmt.Errorf("the chart has apiVersion %q, and only v1 and v2 are supported", c.Metadata.APIVersion)
	case c.Metadata.Type == "library":
		return nil, fmt.Errorf("%s is a library chart, which makes no objects", c.Name())
	}
	var missing []string
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			missing = append(missing, wanted.Name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf(`the chart depends on %s, which its archive lacks: run "helm dependency build" before packaging it`, strings.Join(missing, ", "))
	}
	return c, nil
}

// budget measures an archive without keeping any of it. Helm's own limits start afresh for each subchart.
type budget struct{ bytes, declared, files int64 }

func (b *budget) walk(r io.Reader, depth int) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return errors.New(`it is not a gzipped tar file, as "helm package" writes`)
	}
	entries := tar.NewReader(metered{unzipped, b})
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := strings.ReplaceAll(header.Name, `\`, "/")
		parts, nesting := strings.Split(name, "/"), depth
		for i := 1; i < len(parts)-1; i++ {
			if parts[i] == "charts" {
				nesting++
			}
		}
		// A sparse file is larger than what is read of it.
		b.declared += min(header.Size, maxExpanded+1)
		switch b.files++; {
		case b.files > maxFiles:
			return fmt.Errorf("it has more than %d files", maxFiles)
		case b.declared > maxExpanded:
			return errExpanded
		case nesting > maxNesting:
			return fmt.Errorf("its subcharts are nested more than %d deep", maxNesting)
		case nesting > depth && strings.HasSuffix(name, ".tgz") && parts[len(parts)-2] == "charts" && !strings.ContainsAny(parts[len(parts)-1][:1], "._"):
			if err := b.walk(entries, nesting); err != nil {
				return err
			}
		}
	}
}

type metered struct {
	io.Reader
	budget *budget
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.budget.bytes += int64(n); m.budget.bytes > maxExpanded {
		return 0, errExpanded
	}
	return n, err
}
