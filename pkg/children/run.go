package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// owner is what does not change of a run's object.
type owner struct {
	kind            schema.GroupVersionKind
	namespace, name string
	uid             types.UID
	terminating     bool
}

func (o *owner) id() id { return id{o.kind.GroupKind(), o.namespace, o.name} }

func (o *owner) is(r metav1.OwnerReference) bool { return r.UID == o.uid }

// reaches reports whether an ownerReference is legal from a namespace of the owner's cluster.
func (o *owner) reaches(namespace string) bool { return o.namespace == "" || o.namespace == namespace }

// state is what the syncs of one run know of each other.
type state struct {
	family *family
	run    *loop.Run

	// mu also guards the metadata of the run's object.
	mu sync.Mutex
	// synced has the jobs whose whole list is known, and deferred those of them that have yet to prune.
	synced, deferred []*job
}

func (f *family) begin(run *loop.Run) { run.Epilogue = &state{family: f, run: run} }

// job is the work on one set of one owner in one cluster.
type job struct {
	*family
	def              *definition
	state            *state
	owner            owner
	selector         *caches.Selection
	cluster, account string
	conn             *kube.Cluster

	// What the owner's metadata said when the job last looked.
	recorded           record
	finalizer, orphans bool

	listed map[id]*wanted
	holds  []labels.Selector
	scans  []*scan
}

// start begins the one job that a run may do on a set.
func (s *Set) start(ctx context.Context, obj reconciler.Object) (*job, error) {
	j, err := s.job(ctx, obj)
	if err == nil && !j.state.run.Claim(s.def.name+"/"+s.cluster) {
		return nil, reconciler.Permanent(fmt.Errorf("the set %q is synced twice in one run, and each would prune what the other "+
			"lists: list everything in one call, or make two sets", s.def.name))
	}
	return j, err
}

func (s *Set) job(ctx context.Context, obj reconciler.Object) (*job, error) {
	if err := s.check(); err != nil {
		return nil, reconciler.Permanent(err)
	}
	var st *state
	if run := loop.From(ctx); run != nil {
		st, _ = run.Epilogue.(*state)
	}
	if st == nil || st.family != s.def.family {
		return nil, reconciler.Permanent(fmt.Errorf("the set %q needs the context of its own controller's Reconcile or Finalize", s.def.name))
	}
	if !st.isAbout(obj) {
		return nil, reconciler.Permanent(fmt.Errorf("the owner of the set %q must be the object that is being reconciled", s.def.name))
	}
	j, err := st.newJob(s.def, s.cluster)
	if err != nil {
		return nil, err
	}
	j.account = s.account
	return j, nil
}

func (st *state) isAbout(obj reconciler.Object) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return !isNil(obj) && obj.GetUID() == st.run.Subject.Object().GetUID()
}

// newJob returns a job that acts as the recorded account, and has yet to connect.
func (st *state) newJob(def *definition, cluster string) (*job, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	f, obj := st.family, st.run.Subject.Object()
	kind, err := kube.KindOf(obj)
	if err != nil {
		return nil, reconciler.Permanent(err)
	}
	records, err := f.inventoryOf(obj)
	if err != nil {
		return nil, err
	}
	j := &job{
		family: f, def: def, state: st, cluster: cluster,
		owner:     owner{kind, obj.GetNamespace(), obj.GetName(), obj.GetUID(), terminating(obj)},
		selector:  caches.SelectLabel(f.label, string(obj.GetUID())),
		finalizer: slices.Contains(obj.GetFinalizers(), f.key),
	}
	// Without the finalizer, the garbage collector would delete what the annotation asks to leave.
	j.orphans = obj.GetAnnotations()[OrphanAnnotation] == orphanAll && !j.owner.terminating
	if i := slices.IndexFunc(records, j.isMine); i >= 0 {
		j.recorded, j.account = records[i], records[i].Account
	}
	return j, nil
}

func (j *job) connect(ctx context.Context) error {
	if j.cluster == "" {
		j.conn = j.home
		return nil
	}
	if j.def.connect == nil {
		return reconciler.Permanent(fmt.Errorf("the set %q cannot reach other clusters: call WithClusters in the constructor", j.def.name))
	}
	// Another cluster's sync may be recording its children on the run's own copy.
	j.state.mu.Lock()
	owner := j.state.run.Subject.Object().DeepCopyObject().(kube.Object)
	j.state.mu.Unlock()
	remote, err := j.def.connect(ctx, owner, j.cluster)
	if err != nil {
		return err
	}
	if remote == nil {
		return errors.New("the set's Connector returned no cluster")
	}
	j.conn = host.ClusterOf(remote)
	return nil
}

// explain adds the cluster to an error.
func (j *job) explain(err error) error {
	if err == nil || j.cluster == "" {
		return err
	}
	return fmt.Errorf("cluster %s: %w", j.cluster, err)
}

// beside visits the synced jobs of the same cluster as j, which may include j. The caller holds the lock.
func (st *state) beside(j *job, yield func(*job)) {
	for _, other := range st.synced {
		if other.cluster == j.cluster {
			yield(other)
		}
	}
}

// enlist publishes the job's list, unless another set lists one of its objects.
func (j *job) enlist(list []*wanted) (err error) {
	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	j.state.beside(j, func(other *job) {
		for _, w := range list {
			if err == nil && other.listed[w.id] != nil {
				err = reconciler.Permanent(fmt.Errorf("%s is listed in both the sets %q and %q", w.id, other.def.name, j.def.name))
			}
		}
	})
	if err == nil {
		j.state.synced = append(j.state.synced, j)
	}
	return err
}

// complete reports whether every set that could list one of the job's children has been synced.
func (j *job) complete() bool {
	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	missing := 0
	for _, def := range j.sets {
		if j.cluster == "" || def.connect != nil {
			missing++
		}
	}
	j.state.beside(j, func(*job) { missing-- })
	return missing == 0
}

// Finish prunes what had to wait for the other sets, and honours protection in the sets that the run did not sync.
func (st *state) Finish(err error) error {
	verdict := loop.Judge(err)
	errs := []error{err}
	for _, j := range st.deferred {
		// A run that broke off might have listed these children in another set.
		if !verdict.Result.Failed() && !verdict.Backoff || j.complete() {
			errs = append(errs, j.explain(j.prune(st.run)))
		}
	}
	for _, def := range st.family.sets {
		if !slices.ContainsFunc(st.synced, func(j *job) bool { return j.def == def && j.cluster == "" }) {
			errs = append(errs, st.protect(def))
		}
	}
	if errors.Join(errs[1:]...) == nil {
		return err
	}
	return errors.Join(errs...)
}

// protect reports only failed writes: what cannot be read is the concern of a run that syncs the set.
func (st *state) protect(def *definition) error {
	j, unreadable := st.newJob(def, "")
	if unreadable == nil && !j.owner.terminating {
		j.conn = j.home
		j.survey(st.run)
		return j.protect(st.run)
	}
	return nil
}
