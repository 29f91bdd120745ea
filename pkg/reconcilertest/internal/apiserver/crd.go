package apiserver

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Methods of Server in this file expect the caller to hold the lock.

type crd = apiextensionsv1.CustomResourceDefinition

// installed is what a server serves for one generation of a CRD.
type installed struct {
	uid        types.UID
	generation int64
	served     []*resource
}

func definitionKey(gr schema.GroupResource) key { return key{GroupResource: crds, name: gr.String()} }

// contentCache shares costly results between servers. It is keyed by the JSON form of what they were made from.
type contentCache[V any] struct{ values sync.Map }

func (c *contentCache[V]) get(content any, build func() (V, error)) (V, error) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(content); err != nil {
		var none V
		return none, err
	}
	id := string(hash.Sum(nil))
	if v, ok := c.values.Load(id); ok {
		return v.(V), nil
	}
	v, err := build()
	if err == nil {
		c.values.Store(id, v)
	}
	return v, err
}

type seededDefinition struct {
	obj    *object
	served []*resource
}

var seededDefinitions contentCache[seededDefinition]

// plantDefinition seeds a CRD. Every row of a table seeds the same ones, so after the first it costs only a hash.
func (s *Server) plantDefinition(res *resource, given *object) (*entry, error) {
	d, err := seededDefinitions.get(given.Object, func() (seededDefinition, error) {
		obj, err := s.prepareSeed(res, &object{Object: without(given.Object, "status")})
		if err != nil {
			return seededDefinition{}, err
		}
		typed := typedAs[crd](obj)
		served, err := compileDefinition(typed)
		if err != nil {
			return seededDefinition{}, err
		}
		establish(typed, nil, metav1.Date(2000, 1, 1, 0, 0, 0, 0, metav1.Now().Location()))
		obj, err = res.fromTyped(typed)
		return seededDefinition{obj, served}, err
	})
	if err != nil {
		return nil, err
	}
	obj := withOwnMetadata(d.obj)
	s.identify(res, obj, s.find(res.key("", obj.GetName())))
	if uid := given.GetUID(); uid != "" {
		obj.SetUID(uid)
	}
	s.install(obj.GetName(), installed{obj.GetUID(), obj.GetGeneration(), d.served})
	return s.put(seeder, newEntry(res, obj)), nil
}

// install changes what is served for a CRD. Its watches end, after the events that they already have.
func (s *Server) install(name string, next installed) {
	next.served = s.withConverter(next.served)
	for _, w := range s.watchers {
		if slices.Contains(s.definitions[name].served, w.query.res) && !slices.Contains(next.served, w.query.res) {
			w.ended = true
			w.signal()
		}
	}
	s.definitions[name] = next
}

// syncDefinition serves a new or changed CRD, empties a terminating one and withdraws a removed one.
func (s *Server) syncDefinition(k key) {
	e := s.find(k)
	if e == nil {
		s.install(k.name, installed{})
		delete(s.definitions, k.name)
		return
	}
	if now := s.definitions[k.name]; now.uid != e.obj.GetUID() || now.generation != e.obj.GetGeneration() {
		typed := typedAs[crd](e.obj)
		next := installed{uid: typed.UID, generation: typed.Generation}
		served, err := compileDefinition(typed)
		if err == nil {
			err = s.checkKindIsFree(typed)
		}
		if err == nil {
			next.served = served
		}
		s.install(k.name, next)
		if was := typed.Status.DeepCopy(); !equality.Semantic.DeepEqual(was, establish(typed, err, metav1.Now())) {
			s.put(author{client: CRDController, verb: "update", subresource: "status", system: true}, newEntry(e.res, withStatus(e.obj, typed)))
		}
	}
	if terminating(e.obj) && slices.Contains(e.obj.GetFinalizers(), apiextensionsv1.CustomResourceCleanupFinalizer) {
		stored := schema.ParseGroupResource(k.name)
		if s.purge(CRDController, func(o key) bool { return o.GroupResource == stored }) {
			s.dropFinalizer(CRDController, k, apiextensionsv1.CustomResourceCleanupFinalizer)
		}
	}
}

type kindInUseError string

func (k kindInUseError) Error() string { return `"` + string(k) + `" is already in use` }

func (s *Server) checkKindIsFree(c *crd) error {
	for _, r := range s.served() {
		if r.Group == c.Spec.Group && r.kind == c.Spec.Names.Kind && r.Resource != c.Spec.Names.Plural {
			return kindInUseError(r.kind)
		}
	}
	return nil
}

// establish sets the status of a CRD that is served, or that is not because of refusal, and returns it.
func establish(c *crd, refusal error, now metav1.Time) *apiextensionsv1.CustomResourceDefinitionStatus {
	conditions := []apiextensionsv1.CustomResourceDefinitionCondition{
		{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue, Reason: "NoConflicts", Message: "no conflicts found"},
		{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue, Reason: "InitialNamesAccepted", Message: "the initial names have been accepted"},
	}
	if refusal == nil {
		c.Status.AcceptedNames = c.Spec.Names
	} else {
		conditions[0].Status, conditions[0].Reason, conditions[0].Message = apiextensionsv1.ConditionFalse, "KindConflict", refusal.Error()
		conditions[1].Status, conditions[1].Reason, conditions[1].Message = apiextensionsv1.ConditionFalse, "NotAccepted", "not all names are accepted"
	}
	for _, condition := range conditions {
		if !apihelpers.IsCRDConditionPresentAndEqual(c, condition.Type, condition.Status) {
			apihelpers.SetCRDCondition(c, condition)
			apihelpers.FindCRDCondition(c, condition.Type).LastTransitionTime = now
		}
	}
	return &c.Status
}

func withStatus(obj *object, from *crd) *object {
	obj = withOwnMetadata(obj)
	obj.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&from.Status) // plain data always converts
	return obj
}

func markDefinitionDeleted(obj *object) *object {
	typed := typedAs[crd](&object{Object: without(obj.Object, "spec")})
	apihelpers.SetCRDCondition(typed, apiextensionsv1.CustomResourceDefinitionCondition{
		Type: apiextensionsv1.Terminating, Status: apiextensionsv1.ConditionTrue,
		Reason: "InstanceDeletionPending", Message: "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
	})
	obj = withStatus(obj, typed)
	obj.SetDeletionTimestamp(ptr.To(metav1.Now()))
	if !apihelpers.CRDHasFinalizer(typed, apiextensionsv1.CustomResourceCleanupFinalizer) {
		obj.SetFinalizers(append(obj.GetFinalizers(), apiextensionsv1.CustomResourceCleanupFinalizer))
	}
	return obj
}
