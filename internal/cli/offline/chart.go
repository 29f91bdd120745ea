package offline

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// ReadChart returns a chart's archive, packing it first if path is a folder.
func ReadChart(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return packChart(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, manifest.MaxFileBytes+1))
	if len(data) > manifest.MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, manifest.MaxFileBytes>>20)
	}
	return data, err
}

func packChart(folder string) ([]byte, error) {
	c, err := loader.LoadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("%s is not a chart: %w", folder, err)
	}
	return PackChart(c)
}

// PackChart returns a chart's archive.
func PackChart(c *chart.Chart) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "trimtab-chart-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	archive, err := chartutil.Save(c, scratch)
	if err != nil {
		return nil, fmt.Errorf("packing %s: %w", c.Name(), err)
	}
	return ReadChart(archive)
}

// checkCharts refuses a chart that nothing could use, lest a slip render another one.
func (r *run) checkCharts() error {
	helm := map[string]bool{}
	for at, versions := range r.definitions {
		helm[at.name] = helm[at.name] || slices.ContainsFunc(versions, func(d *definition) bool { return d.Helm != nil })
	}
	for _, name := range slices.Sorted(maps.Keys(r.Charts)) {
		if !helm[name] {
			return fmt.Errorf("--chart: the input has no Helm ComponentDefinition %q", name)
		}
	}
	return nil
}

// chart returns nil for a CUE definition.
func (r *run) chart(ctx context.Context, d render.Definition) ([]byte, error) {
	if d.Helm == nil {
		return nil, nil
	}
	if archive, ok := r.Charts[d.Name]; ok {
		return archive, nil
	}
	if archive, ok := r.fetched[d.Helm]; ok {
		return archive, nil
	}
	local := charts.Local{Hosts: settings.Allowed{Key: "--allow-chart-host", Patterns: r.ChartHosts}, ConfigMaps: r.configMaps, Secrets: r.secrets}
	if ref := d.Helm.ConfigMap; ref != nil {
		if !slices.ContainsFunc(local.ConfigMaps, func(c *corev1.ConfigMap) bool {
			return cmp.Or(c.Namespace, d.Namespace) == d.Namespace && c.Name == ref.Name
		}) {
			return nil, render.Errorf(NotInInput, "its chart is in ConfigMap %s/%s: give that with -f, or give `trimtab render` the chart with --chart %s=PATH", d.Namespace, ref.Name, d.Name)
		}
	} else if u, err := url.Parse(d.Helm.Repository); err == nil && local.Hosts.CheckURL(u) != nil {
		return nil, render.Errorf(NotInInput, "its chart is in a repository: `trimtab render` takes it with --chart %s=PATH, or fetches it with --allow-chart-host %s", d.Name, u.Host)
	}
	archive, err := local.Get(ctx, d)
	if err != nil {
		return nil, err
	}
	if r.fetched == nil {
		r.fetched = map[*v1alpha1.Helm][]byte{}
	}
	r.fetched[d.Helm] = archive
	return archive, nil
}
