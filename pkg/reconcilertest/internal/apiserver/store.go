package apiserver

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Methods of Server in this file, except lookup, expect the caller to hold the lock.

type key struct {
	schema.GroupResource
	namespace, name string
}

func (k key) compare(o key) int {
	return cmp.Or(cmp.Compare(k.Group, o.Group), cmp.Compare(k.Resource, o.Resource), cmp.Compare(k.path(), o.path()))
}

// path orders objects of one resource as etcd does.
func (k key) path() string { return k.namespace + "/" + k.name }

// entry is one version of a stored object. It never changes, so it may be read without the lock.
type entry struct {
	key       key
	res       *resource // the version that obj is in
	obj       *object
	version   int64
	labels    labels.Set
	owners    []metav1.OwnerReference
	encodings *encodings
	policy    func() *policy // for RBAC objects, which every request by a user consults
}

// newEntry takes ownership of obj, which is in the stored version res. For any other, use entryOf.
func newEntry(res *resource, obj *object) *entry {
	version, _ := strconv.ParseInt(obj.GetResourceVersion(), 10, 64) // 0 until it is stored
	return &entry{
		key: res.key(obj.GetNamespace(), obj.GetName()), res: res, obj: obj, version: version,
		labels: obj.GetLabels(), owners: obj.GetOwnerReferences(),
		encodings: newEncodings(res, obj),
		policy:    sync.OnceValue(func() *policy { return typedAs[policy](obj) }),
	}
}

// at returns the same object with another resourceVersion.
func (e *entry) at(version int64) *entry {
	obj := withOwnMetadata(e.obj)
	obj.SetResourceVersion(strconv.FormatInt(version, 10))
	next := newEntry(e.res, obj)
	next.encodings = e.encodings
	return next
}

type author struct {
	client, user, verb, subresource string
	system                          bool
}

// commit is one change. Before is nil for a creation and after is nil for a removal.
type commit struct {
	author
	key           key
	version       int64
	before, after *entry
}

func (s *Server) find(k key) *entry { return s.objects[k.GroupResource][k] }

func (s *Server) lookup(k key) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(k)
}

// put stores e under the next resourceVersion and returns what it stored.
func (s *Server) put(by author, e *entry) *entry {
	e = e.at(s.version + 1)
	before := s.find(e.key)
	if s.objects[e.key.GroupResource] == nil {
		s.objects[e.key.GroupResource] = map[key]*entry{}
	}
	s.objects[e.key.GroupResource][e.key] = e
	s.record(commit{author: by, key: e.key, before: before, after: e})
	return e
}

func (s *Server) remove(by author, e *entry) {
	delete(s.objects[e.key.GroupResource], e.key)
	s.serials[e.key]++
	s.record(commit{author: by, key: e.key, before: e})
}

func (s *Server) record(c commit) {
	s.version++
	c.version = s.version
	s.history = append(s.history, c)
	if c.before != nil {
		for _, ref := range c.before.owners {
			s.dependents[ref.UID].Delete(c.key)
		}
	}
	if c.after != nil {
		for _, ref := range c.after.owners {
			if s.dependents[ref.UID] == nil {
				s.dependents[ref.UID] = sets.New[key]()
			}
			s.dependents[ref.UID].Insert(c.key)
		}
	}
	for _, w := range s.watchers {
		w.offer(c, s.manual)
	}
	s.markDirty(c)
}

// since returns the commits newer than version.
func (s *Server) since(version int64) []commit {
	i, _ := slices.BinarySearchFunc(s.history, version+1, func(c commit, v int64) int { return cmp.Compare(c.version, v) })
	return s.history[i:]
}

// entries returns, sorted, the stored objects that keep accepts.
func (s *Server) entries(keep func(key) bool) []*entry {
	var out []*entry
	for _, byKey := range s.objects {
		for k, e := range byKey {
			if keep(k) {
				out = append(out, e)
			}
		}
	}
	return sorted(out)
}

func sorted(entries []*entry) []*entry {
	slices.SortFunc(entries, func(a, b *entry) int { return a.key.compare(b.key) })
	return entries
}

// digest is the randomness for the present use of a name. It does not depend on what happened to other names.
func (s *Server) digest(k key) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%d %s %s %d", s.seed, k.GroupResource, k.path(), s.serials[k]))
}

func (s *Server) newUID(k key) types.UID {
	d := s.digest(k)
	d[6], d[8] = d[6]&0x0f|0x40, d[8]&0x3f|0x80 // the version and variant of a random UUID
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", d[:4], d[4:6], d[6:8], d[8:10], d[10:16]))
}

// generateName returns a free name of kube-apiserver's form: at most 58 characters of the prefix and five more.
func (s *Server) generateName(res *resource, namespace, prefix string) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	counter := res.key(namespace, prefix+"/")
	for {
		d := s.digest(counter)
		s.serials[counter]++
		name := []byte(prefix[:min(len(prefix), 58)])
		for _, b := range d[:5] {
			name = append(name, alphabet[int(b)%len(alphabet)])
		}
		if s.find(res.key(namespace, string(name))) == nil {
			return string(name)
		}
	}
}
