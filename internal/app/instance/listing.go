package instance

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// listing is what one cluster should hold, and what was last seen of it.
type listing struct {
	parts []*part
	// items are those of all parts, in order.
	items []*item
	// unlisted are the owner's other children. They are seen only under keepUnlisted, and pruned otherwise.
	unlisted     []*item
	keepUnlisted bool
	// observing is set if nothing is to be applied, so that objects are judged as they are.
	observing bool
	// unread is set if the last look failed before it saw anything.
	unread bool
}

// part is one component.
type part struct {
	*render.Component
	items []*item
	// awaited names the components that it is held for.
	awaited []string
	health  health.Result
	// verdicts are those of the status templates, for the objects' versions in judged.
	verdicts []render.Verdict
	judged   string
}

// item is one object.
type item struct {
	render.Object
	// job is set for a Job that would be removed some time after it has finished.
	job   *expiringJob
	child children.Child
	// live is nil if the object does not exist.
	live   *unstructured.Unstructured
	health health.Result
}

func newListing(components []render.Component, finished []v1alpha1.FinishedJob) *listing {
	l := &listing{}
	jobs := 0
	for i := range components {
		p := &part{Component: &components[i]}
		for _, obj := range p.Objects {
			it := &item{Object: obj}
			if it.job = expiring(obj.Manifest, finished); it.job != nil {
				jobs++
				it.job.recordable = jobs <= maxFinishedJobs
			}
			p.items = append(p.items, it)
		}
		l.parts, l.items = append(l.parts, p), append(l.items, p.items...)
	}
	return l
}

// entries is the list for a set.
func (l *listing) entries() []reconciler.Object {
	entries := make([]reconciler.Object, 0, len(l.items)+1)
	for _, p := range l.parts {
		for _, it := range p.items {
			var entry reconciler.Object = it.Manifest
			if it.job != nil {
				entry = it.job.entry(it)
			} else if isJob(it.Manifest) {
				entry = children.Replaceable(entry)
			}
			if p.Retiring || len(p.awaited) > 0 {
				entry = children.Hold(entry)
			}
			entries = append(entries, entry)
		}
	}
	if l.keepUnlisted {
		entries = append(entries, children.HoldMatching(nil))
	}
	return entries
}

func (l *listing) fill(live children.Live) {
	l.unlisted = nil
	for i, child := range live {
		var it *item
		if i < len(l.items) {
			it = l.items[i]
		} else {
			it = &item{}
			l.unlisted = append(l.unlisted, it)
		}
		it.child, it.live = child, asUnstructured(child)
	}
	for _, it := range l.unlisted {
		it.health = it.asItIs()
	}
}

func asUnstructured(child children.Child) *unstructured.Unstructured {
	if child.Object == nil {
		return nil
	}
	if u, ok := child.Object.(*unstructured.Unstructured); ok {
		return u
	}
	// The built-in types always convert.
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(child.Object)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(child.Kind)
	return u
}

func (it *item) done() bool { return it.job != nil && it.job.finished != nil }

func (it *item) settled() bool { return it.child.Settled || it.done() }

func (p *part) settled() bool {
	return !slices.ContainsFunc(p.items, func(it *item) bool { return !it.settled() })
}

func (l *listing) settled() bool {
	return !slices.ContainsFunc(l.parts, func(p *part) bool { return !p.Retiring && !p.settled() })
}

// needsPeek reports whether what is applied depends on what exists.
func (l *listing) needsPeek() bool {
	return slices.ContainsFunc(l.parts, func(p *part) bool { return len(p.DependsOn) > 0 }) || slices.ContainsFunc(l.items, (*item).done)
}

// decide holds each component that needs a write while one that it depends on is not healthy as listed. Nothing is pruned
// meanwhile, since a held component may be replacing it, nor in a move before everything is healthy.
//
// If the listing has been applied in full before, a write to objects that all exist only repairs them, and does not wait.
func (l *listing) decide(moving, applied bool) {
	for _, p := range l.parts {
		repair := applied && !slices.ContainsFunc(p.items, func(it *item) bool { return it.live == nil && !it.done() })
		if !p.settled() && !repair {
			p.awaited = l.unready(p)
		}
		l.keepUnlisted = l.keepUnlisted || len(p.awaited) > 0 || moving && !p.Retiring && !p.health.Ready()
	}
}

// unready names the components that p depends on, and that are not healthy.
func (l *listing) unready(p *part) []string {
	return slices.DeleteFunc(slices.Clone(p.DependsOn), func(name string) bool {
		return !slices.ContainsFunc(l.parts, func(other *part) bool {
			// One with no objects passes on what it waits for itself.
			return other.Request.Name == name && other.Canary == p.Canary && !other.Retiring &&
				(!other.health.Ready() || len(other.items) == 0 && len(l.unready(other)) > 0)
		})
	})
}

// releasable reports whether the next run could do more than this one did.
func (l *listing) releasable() bool {
	healthy := true
	for _, p := range l.parts {
		if len(p.awaited) > 0 && len(l.unready(p)) == 0 {
			return true
		}
		healthy = healthy && (p.Retiring || p.health.Ready())
	}
	return healthy && len(l.unlisted) > 0 || slices.ContainsFunc(l.items, func(it *item) bool { return it.job != nil && it.job.justFinished(it) })
}

// pending says what a sync has left for later.
func (l *listing) pending() *Problem {
	for _, p := range l.parts {
		if len(p.awaited) > 0 {
			return waitf(reasonWaiting, "component %q waits for %s", p.Request.Name, l.whyUnready(p))
		}
	}
	if i := slices.IndexFunc(l.unlisted, func(it *item) bool { return !it.protected() }); i >= 0 {
		return waitf(reasonMoving, "%s is kept until the objects that replace it are healthy", l.unlisted[i].ref())
	}
	if !l.settled() {
		return waitf(reasonProgressing, "an object is made again once its old self has gone")
	}
	return nil
}

func (l *listing) whyUnready(p *part) string {
	text := membership.Some(p.awaited, ", ")
	for _, other := range l.parts {
		if other.Request.Name == p.awaited[0] && other.Canary == p.Canary && !other.Retiring && !other.health.Ready() {
			return text + ": " + other.health.Message
		}
	}
	return text
}

func (it *item) protected() bool {
	return it.live != nil && it.live.GetAnnotations()[children.PruneAnnotation] == "disabled"
}

// routed reports whether every route is in force as listed.
func (l *listing) routed(plan rollout.Plan) bool {
	return !slices.ContainsFunc(l.parts, func(p *part) bool {
		return !p.Retiring && slices.ContainsFunc(p.items, func(it *item) bool {
			return rollout.IsRoute(it.Manifest) && (!it.child.Settled || !plan.Routed(it.live))
		})
	})
}

func (it *item) ref() membership.Ref {
	return membership.Ref{GroupKind: it.child.Kind.GroupKind(), Namespace: it.child.Namespace, Name: it.child.Name}
}

// describe fills in the members and the health of a result.
func (l *listing) describe(out *result) {
	member := func(it *item, component string, canary bool) {
		m := membership.Member{Ref: it.ref(), Health: it.health, Component: component, Canary: canary}
		if out.Name != v1alpha1.LocalCluster {
			m.Cluster = out.Name
		}
		if it.child.Object != nil {
			m.Object = it.child.Object
		}
		out.members = append(out.members, m)
	}
	worst := health.Result{Status: health.Ready}
	for _, p := range l.parts {
		if p.Retiring || l.unread {
			continue
		}
		for _, it := range p.items {
			member(it, p.Request.Name, p.Canary)
		}
		out.Components = append(out.Components, v1alpha1.ComponentStatus{
			Name: p.Request.Name, Canary: p.Canary, Status: v1alpha1.MemberStatus(p.health.Status), Message: p.health.Message,
		})
		if rank(p.health) < rank(worst) {
			worst = health.Result{Status: p.health.Status, Message: "component " + p.Request.Name + ": " + p.health.Message}
		}
	}
	for _, it := range l.unlisted {
		if !it.protected() {
			member(it, "", false)
		}
	}
	if worst.Ready() && out.problem != nil {
		worst = health.Result{Status: health.InProgress, Message: out.problem.message}
	}
	out.Status, out.Message = v1alpha1.MemberStatus(worst.Status), membership.Clip(worst.Message)
}

func rank(h health.Result) int {
	return slices.Index([]health.Status{health.Failed, health.Unknown, health.Terminating, health.InProgress, health.Ready}, h.Status)
}
