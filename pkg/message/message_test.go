package message_test

import (
	"fmt"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/message"
)

func TestTruncate(t *testing.T) {
	for _, tc := range []struct {
		text  string
		limit int
		want  string
	}{
		{"short", 5, "short"},
		{"longer", 5, "lo..."},
		{"a🐟🐟", 7, "a..."},
		{"caf\xe9", 9, "caf\ufffd"},
		{"longer", 2, "lo"},
		{"longer", 0, ""},
	} {
		if got := message.Truncate(tc.text, tc.limit); got != tc.want {
			t.Errorf("Truncate(%q, %d) = %q, want %q", tc.text, tc.limit, got, tc.want)
		}
	}
}

func Example() {
	fmt.Println(message.Truncate("admission webhook denied the request", 20))
	fmt.Println(message.Join([]string{"web", "worker", "cache", "queue"}, ", ", 2))
	// Output:
	// admission webhook...
	// web, worker, and 2 more
}
