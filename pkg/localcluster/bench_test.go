package localcluster_test

import (
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func BenchmarkStart(b *testing.B) {
	for name, opts := range map[string]localcluster.Options{"Everything": {}, "NoControllers": {NoControllers: true}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cluster := clustertest.Start(b, opts)
				b.StopTimer()
				if err := cluster.Stop(); err != nil {
					b.Fatal(err)
				}
				b.StartTimer()
			}
		})
	}
}
