package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
)

// maxSize is a quarter of what an object's annotations may take together.
const maxSize = 64 << 10

// Entry is what a later process needs to find and remove the children of one set in one cluster.
type Entry struct {
	Set     string `json:"set"`
	Cluster string `json:"cluster,omitempty"`
	// Account is the ServiceAccount that writes them, as NAMESPACE/NAME.
	Account string  `json:"as,omitempty"`
	Places  []Place `json:"kinds,omitempty"`
	// Owners is set for another cluster. It ends with the owner's UID, after any that it had before it was restored.
	Owners []types.UID `json:"owners,omitempty"`
	// Jobs has those that must not run again, by NAMESPACE/NAME.
	Jobs map[string]Job `json:"jobs,omitempty"`
}

// Job is how far a Job has come with one spec.
type Job struct {
	Spec  string   `json:"spec"`
	State JobState `json:"state"`
}

// JobState is empty for a Job that is to be created again if it disappears.
type JobState string

// The states. Started is for a Job that has a TTL, and so may finish and be removed unseen.
const (
	JobStarted  JobState = "Started"
	JobComplete JobState = "Complete"
	JobFailed   JobState = "Failed"
)

// Equal reports whether two entries say the same.
func (e *Entry) Equal(other *Entry) bool {
	return e.Is(other.Set, other.Cluster) && e.Account == other.Account && slices.Equal(e.Owners, other.Owners) && maps.Equal(e.Jobs, other.Jobs) &&
		len(e.Places) == len(other.Places) && !slices.ContainsFunc(e.Places, func(p Place) bool { return !slices.Contains(other.Places, p) })
}

// Is reports whether the entry is that of a set in a cluster.
func (e *Entry) Is(set, cluster string) bool { return e.Set == set && e.Cluster == cluster }

// Has reports whether the entry has a place, in any version.
func (e *Entry) Has(p Place) bool { return slices.ContainsFunc(e.Places, p.Same) }

// Place is where to look for an owner's children. An inventory holds places and not names, so it stays the same while
// children come and go. An empty namespace is all of them, or none.
type Place struct {
	Kind      schema.GroupVersionKind
	Namespace string
}

// Same ignores the version, since every version shows the same objects.
func (p Place) Same(other Place) bool {
	return p.Kind.GroupKind() == other.Kind.GroupKind() && p.Namespace == other.Namespace
}

// OfContainers reports whether the place has Namespaces or CRDs, which only the finalizer deletes with their owner.
func (p Place) OfContainers() bool { return ownership.ID{Kind: p.Kind.GroupKind()}.IsContainer() }

func (p Place) String() string {
	return strings.TrimSpace(p.Kind.GroupVersion().String() + " " + p.Kind.Kind + " " + p.Namespace)
}

// MarshalText implements encoding.TextMarshaler.
func (p Place) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Place) UnmarshalText(text []byte) error {
	version, rest, _ := strings.Cut(string(text), " ")
	kind, namespace, _ := strings.Cut(rest, " ")
	*p = Place{schema.FromAPIVersionAndKind(version, kind), namespace}
	return p.Check()
}

// Check refuses what could not be part of a request's path.
func (p Place) Check() error {
	if p.Kind.Kind == "" || len(validation.IsDNS1123Label(p.Kind.Version)) > 0 ||
		p.Kind.Group != "" && len(validation.IsDNS1123Subdomain(p.Kind.Group)) > 0 {
		return fmt.Errorf("invalid apiVersion %q or kind %q", p.Kind.GroupVersion(), p.Kind.Kind)
	}
	if p.Namespace != "" && len(validation.IsDNS1123Label(p.Namespace)) > 0 {
		return fmt.Errorf("invalid namespace %q", p.Namespace)
	}
	return nil
}

// CheckAccount refuses what is not the NAMESPACE/NAME of a ServiceAccount.
func CheckAccount(account string) error {
	namespace, name, _ := strings.Cut(account, "/")
	if problems := append(validation.IsDNS1123Label(namespace), validation.IsDNS1123Subdomain(name)...); len(problems) > 0 {
		return fmt.Errorf("invalid ServiceAccount %q: %s", account, problems[0])
	}
	return nil
}

// Parse reads the value of an inventory annotation.
func Parse(text string) ([]Entry, error) {
	if text == "" {
		return nil, nil
	}
	var entries []Entry
	if err := json.Unmarshal([]byte(text), &entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Account != "" {
			if err := CheckAccount(e.Account); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// encode sorts the entries.
func encode(entries []Entry) (string, error) {
	if len(entries) == 0 {
		return "", nil
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Set, b.Set), cmp.Compare(a.Cluster, b.Cluster)) })
	for i := range entries {
		entries[i].Places = slices.SortedFunc(slices.Values(entries[i].Places), func(a, b Place) int { return cmp.Compare(a.String(), b.String()) })
	}
	text, err := json.Marshal(entries)
	if len(text) > maxSize {
		return "", fmt.Errorf("recording the children's kinds, namespaces, clusters and Jobs takes %d bytes, "+
			"and the limit is %d: spread them over several owners", len(text), maxSize)
	}
	return string(text), err
}

// union adds to the record's entries the places and the Jobs that only the annotation has. Either may be behind: the
// annotation after kubectl replace, and the record after a process that keeps none.
func union(record, annotation []Entry) []Entry {
	for _, e := range annotation {
		i := slices.IndexFunc(record, func(r Entry) bool { return r.Is(e.Set, e.Cluster) })
		if i < 0 {
			record = append(record, e)
			continue
		}
		for _, p := range e.Places {
			if !record[i].Has(p) {
				record[i].Places = append(record[i].Places, p)
			}
		}
		jobs := map[string]Job{}
		maps.Copy(jobs, record[i].Jobs)
		for name, job := range e.Jobs {
			if known, ok := jobs[name]; !ok || known == (Job{job.Spec, JobStarted}) {
				jobs[name] = job
			}
		}
		record[i].Jobs = jobs
	}
	return record
}
