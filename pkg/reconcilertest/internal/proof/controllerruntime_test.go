package proof

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// keep creates a ConfigMap, or updates its text.
func keep(ctx context.Context, c client.Client, want *corev1.ConfigMap) error {
	live := want.DeepCopy()
	_, err := controllerutil.CreateOrUpdate(ctx, c, live, func() error {
		live.Data = want.Data
		return nil
	})
	return err
}

func keepPage(ctx context.Context, c client.Client, w *widget) error {
	return keep(ctx, c, ownedBy(w, configMap(w.Name, w.Spec.Value)))
}

var pageIsMade = story{given: objects{blog("hello")}, want: objects{configMap("blog", "hello")}}

// The builder lacks Owns. A test that calls Reconcile by hand cannot know that nothing else would.
func TestMissingWatch(t *testing.T) {
	bug{
		story: story{given: objects{blog("hello")}, steps: []step{{delete: configMap("blog", "")}}, want: objects{configMap("blog", "hello")}},
		buggy: runtimeStyle(t, eachWidget(keepPage)),
		twin:  runtimeStyle(t, eachWidget(keepPage), &corev1.ConfigMap{}),
		rule:  rt.Idempotent,
		says:  []string{"ConfigMap default/blog does not exist", "a watch is missing"},
	}.prove(t)
}

// The code learnt to update its child, and the role was not told.
func TestMissingPermission(t *testing.T) {
	granted := func(verbs string) subject {
		s := runtimeStyle(t, eachWidget(keepPage), &corev1.ConfigMap{})
		s.options.RBAC = rt.Objects{rt.YAML(`
			apiVersion: rbac.authorization.k8s.io/v1
			kind: ClusterRole
			metadata: {name: widgets}
			rules:
			- {apiGroups: [test.trimtab.dev], resources: [widgets], verbs: [get, list, watch]}
			- {apiGroups: [test.trimtab.dev], resources: [widgets/finalizers], verbs: [update]}
			- {apiGroups: [""], resources: [events], verbs: [create, patch]}
			- {apiGroups: [""], resources: [configmaps], verbs: [` + verbs + `]}`)}
		return s
	}
	bug{
		story: story{given: objects{blog("hello")}, steps: []step{{apply: blog("bye")}}, want: objects{configMap("blog", "bye")}},
		buggy: granted("get, list, watch, create"),
		twin:  granted("get, list, watch, create, update"),
		rule:  rt.Permitted,
		says:  []string{"the RBAC forbids update ConfigMap default/blog"},
	}.prove(t)
}

// An error is logged and not returned, so nothing tries again.
func TestSwallowedError(t *testing.T) {
	logOnly := func(ctx context.Context, c client.Client, w *widget) error {
		if err := keepPage(ctx, c, w); err != nil {
			log.FromContext(ctx).Error(err, "unable to create the page")
		}
		return nil
	}
	bug{
		story: pageIsMade,
		buggy: runtimeStyle(t, eachWidget(logOnly), &corev1.ConfigMap{}),
		twin:  runtimeStyle(t, eachWidget(keepPage), &corev1.ConfigMap{}),
		rule:  unmet, schedule: "fail:create:ConfigMap:default/blog:1",
		says: []string{`a request fails: "create ConfigMap default/blog"`, "ConfigMap default/blog does not exist"},
	}.prove(t)
}

// A condition is appended rather than set, so each status write causes the next.
func TestStatusHotLoop(t *testing.T) {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Served"}
	appends := func(ctx context.Context, c client.Client, w *widget) error {
		w.Status.Conditions = append(w.Status.Conditions, ready)
		return c.Status().Update(ctx, w)
	}
	sets := func(ctx context.Context, c client.Client, w *widget) error {
		if !meta.SetStatusCondition(&w.Status.Conditions, ready) {
			return nil
		}
		return c.Status().Update(ctx, w)
	}
	want := blog("")
	want.Status.Conditions = []metav1.Condition{ready}
	bug{
		story: story{given: objects{blog("hello")}, want: objects{want}},
		buggy: runtimeStyle(t, eachWidget(appends)),
		twin:  runtimeStyle(t, eachWidget(sets)),
		rule:  rt.Settles,
		says:  []string{"a hot loop", "These writes repeat", "update Widget default/blog status"},
	}.prove(t)
}

// The transition time is always now. Within one second nothing differs, so this loop runs only where a reconcile is slow.
func TestTimestampThatAlwaysMoves(t *testing.T) {
	reports := func(buggy bool) subject {
		return runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
			ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Served", LastTransitionTime: metav1.NewTime(time.Now())}
			if buggy {
				w.Status.Conditions = []metav1.Condition{ready}
			} else if !meta.SetStatusCondition(&w.Status.Conditions, ready) {
				return nil
			}
			w.Status.Value = "served"
			return c.Status().Update(ctx, w)
		}))
	}
	bug{
		story: story{given: objects{blog("hello")}, want: objects{blogSaying("served")}},
		buggy: reports(true), twin: reports(false),
		rule: rt.Idempotent,
		says: []string{"one more reconcile wrote", "update Widget default/blog status", "lastTransitionTime"},
	}.prove(t)
}

// A child gets a generated name, and only the status, written next, remembers it.
func TestOrphanAfterACrash(t *testing.T) {
	provisions := func(buggy bool) subject {
		return runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
			if w.Status.Value != "" {
				return nil
			}
			password := ownedBy(w, secret(w.Name+"-password", "hunter2"))
			if buggy {
				password.Name, password.GenerateName = "", w.Name+"-"
			}
			if err := c.Create(ctx, password); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			w.Status.Value, w.Status.ObservedGeneration = password.Name, w.Generation
			return c.Status().Update(ctx, w)
		}))
	}
	want := blog("")
	want.Status.ObservedGeneration = 1
	bug{
		story: story{given: objects{blog("hello")}, want: objects{want}},
		buggy: provisions(true), twin: provisions(false),
		rule: rt.SurvivesCrashes, schedule: "crash:create:Secret:default/blog-*:1",
		says: []string{`the process crashes and restarts after "create Secret default/blog-*"`, "+ 2 of Secret default/blog-*"},
	}.prove(t)
}

// Work is skipped for a generation that was already done, remembered by name. A new object starts at generation 1 again.
func TestRecreatedObjectTakenForTheOldOne(t *testing.T) {
	type version struct {
		uid        types.UID
		generation int64
	}
	remembers := func(buggy bool) subject {
		return runtimeStyle(t, func(c client.Client) reconcile.Reconciler {
			done := map[types.NamespacedName]version{}
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				w := &widget{}
				if err := c.Get(ctx, req.NamespacedName, w); err != nil {
					if apierrors.IsNotFound(err) {
						delete(done, req.NamespacedName)
					}
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				now := version{w.UID, w.Generation}
				if buggy {
					now.uid = ""
				}
				if done[req.NamespacedName] == now {
					return reconcile.Result{}, nil
				}
				err := keepPage(ctx, c, w)
				if err == nil {
					done[req.NamespacedName] = now
				}
				return reconcile.Result{}, err
			})
		})
	}
	bug{
		story: pageIsMade,
		buggy: remembers(true), twin: remembers(false),
		rule: rt.SurvivesRecreation, schedule: "recreate:Widget:default/blog",
		says: []string{"Widget default/blog is deleted and created again", "ConfigMap default/blog is missing"},
	}.prove(t)
}

// Scaling down removes "the last member", which is right only if every size is seen.
func TestScaleDownThatCountsOnSeeingEverySize(t *testing.T) {
	member := func(i int) *corev1.ConfigMap { return configMap(fmt.Sprint("blog-", i), "member") }
	scales := func(buggy bool) subject {
		return runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
			for i := range w.Spec.Count {
				if err := keep(ctx, c, ownedBy(w, member(i))); err != nil {
					return err
				}
			}
			var members corev1.ConfigMapList
			if err := c.List(ctx, &members, client.InNamespace(w.Namespace)); err != nil {
				return err
			}
			for _, m := range members.Items {
				var i int
				if _, err := fmt.Sscanf(m.Name, "blog-%d", &i); err != nil || i < w.Spec.Count || buggy && i != w.Spec.Count {
					continue
				}
				if err := c.Delete(ctx, &m); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
			return nil
		}), &corev1.ConfigMap{})
	}
	bug{
		story: story{
			given: objects{blogOf(3)}, steps: []step{{apply: blogOf(2)}, {apply: blogOf(1)}},
			want: objects{member(0)}, absent: objects{member(1), member(2)},
		},
		buggy: scales(true), twin: scales(false),
		rule: rt.SurvivesCoalescing, schedule: "coalesce:1:2",
		says: []string{"happen with no reconcile between them", "ConfigMap default/blog-2 is extra"},
	}.prove(t)
}

// The status stands in for a look at the Secret, and is written after it. Every run has its own password, which is masked.
func TestPasswordGeneratedAgain(t *testing.T) {
	generates := func(buggy bool) subject {
		return runtimeStyle(t, eachWidget(func(ctx context.Context, c client.Client, w *widget) error {
			if w.Status.Value != "" {
				return nil
			}
			password := ownedBy(w, secret(w.Name, rand.Text()))
			err := c.Create(ctx, password)
			if buggy && apierrors.IsAlreadyExists(err) {
				err = c.Update(ctx, password)
			}
			if client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			w.Status.Value = "generated"
			return c.Status().Update(ctx, w)
		}))
	}
	bug{
		story: story{given: objects{blog("hello")}, want: objects{blogSaying("generated")}},
		buggy: generates(true), twin: generates(false),
		rule: rt.SurvivesCrashes, schedule: "crash:create:Secret:default/blog:1",
		says: []string{"a generated value is generated again", "Secret default/blog data.text: 1 changes here, 0 in the clean run"},
	}.prove(t)
}
