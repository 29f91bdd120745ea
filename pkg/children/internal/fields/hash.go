package fields

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"
)

// maxDepth is the deepest that JSON decoders nest. It ends the walk of a value that contains itself.
const maxDepth = 10_000

// Hash sums a JSON value without allocating. Sums are stored on children, so the function must not change. ok is false
// if the value holds other Go types than decoded JSON has.
func Hash(value any) (sum uint64, ok bool) { return hash(value, 0) }

func hash(value any, depth int) (sum uint64, ok bool) {
	switch value := value.(type) {
	case nil:
		return 0, true
	case bool:
		if value {
			return 1, true
		}
		return 2, true
	case string:
		return xxhash.Sum64String(value), true
	case int64:
		return mix(3, uint64(value)), true //nolint:gosec // Only the bits matter.
	case float64:
		return mix(4, math.Float64bits(value)), true
	case []any:
		sum = 5
		for _, item := range value {
			one, ok := nested(item, depth)
			if !ok {
				return 0, false
			}
			sum = mix(sum, one)
		}
		return sum, true
	case Object:
		for name, item := range value {
			one, ok := nested(item, depth)
			if !ok {
				return 0, false
			}
			sum += mix(xxhash.Sum64String(name), one)
		}
		return mix(6, sum), true
	}
	return 0, false
}

func nested(value any, depth int) (uint64, bool) {
	if depth == maxDepth {
		return 0, false
	}
	return hash(value, depth+1)
}

func mix(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxhash.Sum64(both[:])
}
