package cluster

import (
	"maps"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Sighting is an object that was written at some time.
type Sighting struct {
	objects.ID
	// Masked has "*" for the part of the name that is generated or random.
	Masked objects.ID
}

// RandomName stands for the names that a controller makes up: those of a kind, prefix and length.
type RandomName struct {
	// Prefix has the constant part for its Name.
	Prefix objects.ID
	Length int
}

// Ledger remembers the objects of a run, also after they have gone. It is safe for concurrent use.
type Ledger struct {
	// RandomNames are masked as generated names are.
	RandomNames []RandomName

	seen       syncMap[types.UID, Sighting]
	uids       syncMap[objects.ID, types.UID]
	heartbeats syncMap[objects.ID, bool]
	reached    syncMap[string, bool]
}

// Masked returns what stands for an object in every run.
func (l *Ledger) Masked(id objects.ID, generateName string) objects.ID {
	for _, random := range l.RandomNames {
		prefix := id
		prefix.Name = random.Prefix.Name
		if prefix == random.Prefix && len(id.Name) == random.Length && strings.HasPrefix(id.Name, prefix.Name) {
			prefix.Name += "*"
			return prefix
		}
	}
	return id.Masked(generateName)
}

// Saw notes a stored object.
func (l *Ledger) Saw(id objects.ID, uid types.UID, generateName string) {
	l.seen.set(uid, Sighting{id, l.Masked(id, generateName)})
	l.uids.set(id, uid)
}

// UIDOf returns the UID of the last object that had a name.
func (l *Ledger) UIDOf(id objects.ID) types.UID { return l.uids.get(id) }

// Sighting returns the object that has or had a UID.
func (l *Ledger) Sighting(uid types.UID) (Sighting, bool) {
	seen := l.seen.get(uid)
	return seen, seen.Name != ""
}

func (l *Ledger) sightings() map[types.UID]Sighting { return l.seen.clone() }

// Heartbeat notes a Lease that is kept outside any reconcile.
func (l *Ledger) Heartbeat(id objects.ID) { l.heartbeats.set(id, true) }

// Incidental tells Events and heartbeats, which comparisons of whole clusters leave out.
func (l *Ledger) Incidental(id objects.ID) bool { return id.IsEvent() || l.heartbeats.get(id) }

// Reach notes a cluster that a controller or a function of the row has asked for.
func (l *Ledger) Reach(cluster string) { l.reached.set(cluster, true) }

// Reached reports whether Reach was called for a cluster.
func (l *Ledger) Reached(cluster string) bool { return l.reached.get(cluster) }

type syncMap[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (m *syncMap[K, V]) get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *syncMap[K, V]) set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

func (m *syncMap[K, V]) clone() map[K]V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.values)
}
