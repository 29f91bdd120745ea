//go:build unix

package reconcilertest_test

import (
	"testing"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// The target is 10 ms.
func BenchmarkRow(b *testing.B) {
	b.Run("two writes", func(b *testing.B) { rt.Bench(b, servesRow()[0], rt.Options{}, sites) })
	b.Run("five writes", func(b *testing.B) { rt.Bench(b, typicalRow(), rt.Options{}, website) })
}

// The target is 1 s.
func BenchmarkExploredRow(b *testing.B) { rt.Bench(b, typicalRow(), explore, website) }
