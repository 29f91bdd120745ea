package trace

import (
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Request is an API request or an outside call that a controller made for a reconcile, or any write of its process.
type Request struct {
	Verb string
	// Target has "*" for the end of a generated name.
	Target      objects.ID
	Subresource string
	// Call describes a call to an outside system, which has no Verb or Target.
	Call string

	Write, Accepted bool
	// Changed is set for a write that may have changed something. It is not known on a real cluster.
	Changed bool
	// Optional is set for the framework's own bookkeeping, which it does without if it lacks the permission.
	Optional bool
	// Pruned is set if the API server dropped fields that the kind's schema lacks.
	Pruned bool
	// Occurrence counts the requests of a run that have the same [Request.Slug], from one.
	Occurrence int

	// Reconcile is nil for a request that was made between reconciles.
	Reconcile *Reconcile
	// Parallel is set for a write that was not made on the reconcile's own goroutine.
	Parallel bool
}

// Reconcile is what the requests of one reconcile share.
type Reconcile struct {
	Phase      int
	Controller string
	Key        types.NamespacedName
	Adapted    bool
}

func (q Request) String() string {
	if q.Call != "" {
		return "call " + q.Call
	}
	local := q.Target
	local.Cluster = ""
	text := strings.TrimSpace(q.Verb + " " + local.String() + " " + q.Subresource)
	if q.Target.Cluster != "" {
		text += " in cluster " + q.Target.Cluster
	}
	return text
}

// Slug is the same for the same request in every run. It has only the first word of a call, since the rest may hold
// a random identifier.
func (q Request) Slug() string {
	if verb, _, _ := strings.Cut(q.Call, " "); q.Call != "" {
		return Slug("call", verb)
	}
	return Slug(q.String())
}

// Name tells the request from all others of its run.
func (q Request) Name() string { return q.Slug() + ":" + strconv.Itoa(q.Occurrence) }

// Slug joins words into a name that has no space or comma.
func Slug(words ...string) string {
	return strings.Join(strings.FieldsFunc(strings.Join(words, " "), func(r rune) bool { return unicode.IsSpace(r) || r == ',' }), ":")
}

// Writes describes the writes among requests.
func Writes(requests []Request) (writes []string) {
	for _, q := range requests {
		if q.Write {
			writes = append(writes, q.String())
		}
	}
	return writes
}
