package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func BenchmarkRender(b *testing.B) {
	web, helm := cue("", `{"image": "nginx:1.27", "ports": [{"port": 80, "expose": true}]}`), cue("", "")
	web.Component.Definition, _ = builtin.Lookup(render.ComponentKind, "webservice")
	scaler, _ := builtin.Lookup(render.TraitKind, "scaler")
	web.Traits = []render.Use{{Definition: scaler, Properties: json.RawMessage(`{"replicas": 2}`)}}
	helm.Component.Definition.Helm, helm.Chart = &v1alpha1.Helm{Version: "1.0.0"}, charttest.Web().Archive()
	for name, request := range map[string]render.Request{"webservice": web, "chart": helm} {
		p, n := New(b.Context(), Limits{}), 1
		mustRender(b, p, request)
		b.Run(name+"/fresh", func(b *testing.B) {
			for b.Loop() {
				n++
				request.Context.Name = fmt.Sprint("shop-", n)
				mustRender(b, p, request)
			}
			b.ReportMetric(float64(p.results.Size())/float64(n), "cached-B/op")
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.workers.idlers()[0].cmd.Process.Pid))
			if _, rest, ok := strings.Cut(string(status), "RssAnon:"); ok {
				var kib float64
				_, _ = fmt.Sscan(rest, &kib)
				b.ReportMetric(kib/1024, "worker-MiB")
			}
		})
		b.Run(name+"/cached", func(b *testing.B) {
			for b.Loop() {
				mustRender(b, p, request)
			}
		})
	}
}

// BenchmarkSlowTenant times one namespace's render, alone and while another keeps eight slow ones queued.
func BenchmarkSlowTenant(b *testing.B) {
	const slow = `
import "list"
parameter: n: int
_all: list.Range(0, 700, 1)
output: {apiVersion: "v1", kind: "ConfigMap", data: k: "\(len([for a in _all for b in _all if a == b {a}]))"}
`
	for name, load := range map[string]int{"idle": 0, "loaded": 8} {
		b.Run(name, func(b *testing.B) {
			p := New(b.Context(), Limits{CPU: time.Minute, Memory: 1 << 30})
			var n atomic.Int64
			next := func(template, tenant string) render.Request {
				r := cue(template, fmt.Sprintf(`{"n": %d}`, n.Add(1)))
				r.Tenant = tenant
				return r
			}
			// A definition that has never finished would get one worker anyway.
			mustRender(b, p, next(slow, "slow"))
			var callers sync.WaitGroup
			b.Cleanup(callers.Wait)
			for range load {
				callers.Go(func() {
					for ctx := b.Context(); ctx.Err() == nil; {
						_, _ = p.Render(ctx, next(slow, "slow"))
					}
				})
			}
			var worst time.Duration
			for b.Loop() {
				began := time.Now()
				mustRender(b, p, next(honest, "other"))
				worst = max(worst, time.Since(began))
			}
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		})
	}
}
