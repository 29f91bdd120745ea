package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const onlyLease = "shop.web.00-of-01"

func TestSpreadsEvenlyAndMovesLittle(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		a := f.start("a", 12, "web")
		f.awaitLeaders("web", "aaaaaaaaaaaa")
		b := f.start("b", 12, "web")
		f.awaitLeaders("web", "aaaaaabbbbbb")
		c := f.start("c", 12, "web")
		f.awaitLeaders("web", "aaaabbbbcccc")
		f.awaitLeases("aaaaabbbbbccccc")
		f.wantTerms(12 + 6 + 4)
		for i := range 100 {
			if leaders := slices.DeleteFunc(f.current("web"), func(s spell) bool { return !s.bucket.Has(key(i)) }); len(leaders) != 1 {
				f.Errorf("%s has %d leaders", key(i), len(leaders))
			}
		}

		a.stop()
		f.awaitLeaders("web", "bbbbbbcccccc")
		f.wantTerms(12 + 6 + 4 + 4)
		b.stop()
		c.stop()
		if left := f.list(); len(left) != 0 {
			f.Errorf("Leases left behind: %v", left)
		}
	})
}

func TestOnlyJoinedControllersAreLed(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		f.start("a", 2, "web")
		b := f.start("b", 2, "My/DB")
		f.awaitLeaders("web", "aa")
		f.awaitLeaders("My/DB", "bb")
		f.join(b, "web")
		f.awaitLeaders("web", "ab")
		f.wantTerms(5)
	})
}

func TestHandoverWaitsForReconcilesWhileRenewing(t *testing.T) {
	everywhere(t, 2*brief, func(f *fleet) {
		a := f.start("a", 2, "web")
		f.awaitLeaders("web", "aa")
		finish := f.keepBusy(a)
		a.leave()
		b := f.start("b", 2, "web")
		f.awaitLeaders("web", "")
		f.awaitRenewals(b, 7)
		f.wantTerms(2)
		for _, s := range f.history() {
			if !s.draining || s.ctx.Err() != nil || s.held() != nil {
				f.Errorf("%s: draining %t, context %v, held %v; want a drain under a live term", s.bucket.Name(), s.draining, s.ctx.Err(), s.held())
			}
		}
		finish()
		f.awaitLeaders("web", "bb")
		if s := f.history()[0]; s.ctx.Err() == nil || s.held() == nil {
			f.Errorf("after the handover: context %v, held %v; want errors", s.ctx.Err(), s.held())
		}
	})
}

func TestSilentReplicaIsFencedAndComesBack(t *testing.T) {
	everywhere(t, brief, func(f *fleet) {
		a := f.start("a", 4, "web")
		f.start("b", 4, "web")
		f.awaitLeaders("web", "aabb")
		before := f.current("web")
		a.cut.Store(true)
		f.awaitLeaders("web", "bbbb")
		f.awaitLeases("bbbbb")
		if a.Problem() == nil {
			f.Error("a replica that is cut off reports no problem")
		}

		a.cut.Store(false)
		f.awaitLeaders("web", "aabb")
		f.await("the problem to go", "<nil>", func() string { return fmt.Sprint(a.Problem()) })
		for _, s := range before {
			if s.replica == a && (s.ctx.Err() == nil || !errors.Is(s.held(), errExpired)) {
				f.Errorf("the lost term of %s: context %v, held %v", s.bucket.Name(), s.ctx.Err(), s.held())
			}
		}
	})
}

func TestStaleViewCannotFence(t *testing.T) {
	everywhere(t, 2*brief, func(f *fleet) {
		a := f.start("a", 1, "web")
		f.awaitLeaders("web", "a")
		b := f.start("b", 1, "web")
		f.awaitLeases("aab")
		// b stops hearing of a, whose membership it then believes to have expired.
		b.deaf.Store(true)
		f.awaitRenewals(a, 2)
		f.await("b to try a takeover", "true", func() string {
			b.mu.Lock()
			defer b.mu.Unlock()
			if m := b.view.members[a.name]; m != nil {
				m.lease = m.lease.DeepCopy()
				m.lease.ResourceVersion, m.expires = "1", time.Now()
			}
			b.wake.raise()
			return fmt.Sprint(b.logs.FilterMessageSnippet("Taking over").Len() > 0)
		})
		f.awaitRenewals(a, 2)
		f.awaitLeaders("web", "a")
		f.awaitLeases("aab")
		f.wantTerms(1)
	})
}

func TestDeletedBucketLeaseGivesNoSecondLeader(t *testing.T) {
	everywhere(t, 2*brief, func(f *fleet) {
		a := f.start("a", 1, "web")
		f.awaitLeaders("web", "a")
		finish := f.keepBusy(a)
		f.delete(onlyLease)
		f.await("the term to be cancelled", errTaken.Error(), func() string { return fmt.Sprint(context.Cause(f.history()[0].ctx)) })

		// Not even a newcomer, who never saw the Lease, may lead while a's reconciles still run.
		a.leave()
		f.awaitRenewals(f.start("b", 1, "web"), 4)
		f.wantTerms(1)
		finish()
		f.awaitLeaders("web", "b")
	})
}

func TestDeletedLeasesOfAnUnreachableLeaderAreRespected(t *testing.T) {
	everywhere(t, brief, func(f *fleet) {
		a := f.start("a", 1, "web")
		f.awaitLeaders("web", "a")
		b := f.start("b", 1, "web")
		f.awaitRenewals(b, 3)
		a.cut.Store(true)
		f.delete(a.name)
		f.delete(onlyLease)
		f.awaitLeaders("web", "b")
	})
}

func TestDeletedMembershipEndsTermsAndHeals(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		a := f.start("a", 1, "web")
		f.awaitLeaders("web", "a")
		f.edit(a.name, func(l *lease) { l.Labels["team"] = "blue" })
		f.join(a, "db")
		f.awaitLeaders("db", "a")
		if err := f.history()[0].held(); err != nil {
			f.Errorf("a new label ended the term: %v", err)
		}

		f.delete(a.name)
		f.await("new terms", "4", func() string { return fmt.Sprint(len(f.history())) })
		if err := f.history()[0].held(); !errors.Is(err, errExpelled) {
			f.Errorf("held() = %v, want %v", err, errExpelled)
		}
		f.awaitLeaders("web", "a")
	})
}

func TestTakenLeaseIsRespectedByOurOwnClock(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		f.start("a", 1, "web")
		f.awaitLeaders("web", "a")
		taken := time.Now()
		f.edit(onlyLease, func(l *lease) {
			l.Spec = coordinationv1.LeaseSpec{
				HolderIdentity: ptr.To("unrelated"), LeaseDurationSeconds: ptr.To[int32](2),
				RenewTime: ptr.To(metav1.NewMicroTime(taken.Add(-time.Hour))),
			}
		})
		f.await("a second term", "2", func() string { return fmt.Sprint(len(f.history())) })
		terms := f.history()
		if err := terms[0].held(); !errors.Is(err, errTaken) {
			f.Errorf("held() = %v, want %v", err, errTaken)
		}
		if waited := terms[1].began.Sub(taken); waited < 2*time.Second {
			f.Errorf("took the Lease back after %s, before it expired", waited)
		}
	})
}

func TestOtherLeasesAreLeftAlone(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		for name, component := range map[string]string{"shop.db.00-of-01": "", "shop.notes": "", "till.web.00-of-01": "till", "shop.old.00-of-01": "shop"} {
			l := &lease{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{componentLabel: component}},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: ptr.To("x"), LeaseDurationSeconds: ptr.To[int32](1)},
			}
			if component == "shop" { // The only one to sweep, and the last to expire.
				l.Spec = coordinationv1.LeaseSpec{HolderIdentity: ptr.To("y"), LeaseDurationSeconds: ptr.To[int32](2)}
			}
			if _, err := f.leases.Create(f.Context(), l, metav1.CreateOptions{}); err != nil {
				f.Fatal(err)
			}
		}
		a := f.start("a", 1, "web")
		f.awaitLeases("aaxxx")
		a.stop()
		f.awaitLeases("xxx")
	})
}

func TestRollingChangeOfBucketCount(t *testing.T) {
	everywhere(t, forever, func(f *fleet) {
		a := f.start("a", 2, "web")
		f.awaitLeaders("web", "aa")
		f.start("b", 4, "web")
		c := f.start("c", 4, "web")
		f.await("c to stand by", "1", func() string { return fmt.Sprint(c.logs.FilterMessageSnippet("Standing by").Len()) })
		f.wantTerms(2)
		a.stop()
		f.awaitLeaders("web", "bbcc")
		f.start("d", 1, "web")
		f.awaitLeaders("web", "d")
		f.awaitLeases("bcdd")
	})
}

func TestProblemsAreNamedOnceAndHeal(t *testing.T) {
	t.Parallel()
	admin, meta := clusterClient(t, ""), metav1.ObjectMeta{Name: fmt.Sprint("late-", time.Now().UnixNano())}
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	start := func(user, controller, want string) (*fleet, *replica) {
		f := &fleet{TB: t, leases: clusterClient(t, user).CoordinationV1().Leases(meta.Name), namespace: meta.Name, duration: 2 * brief}
		r := f.start("a", 1, controller)
		f.await("a problem with "+want, "true", func() string { return fmt.Sprint(strings.Contains(fmt.Sprint(r.Problem()), want)) })
		f.awaitRenewals(r, 2)
		return f, r
	}
	healed := func(f *fleet, r *replica, controller string) {
		f.awaitLeaders(controller, "a")
		f.await("the problem to go", "<nil>", func() string { return fmt.Sprint(r.Problem()) })
		if warnings := r.logs.FilterLevelExact(zap.WarnLevel).All(); len(warnings) != 1 {
			t.Errorf("want one warning, got %v", warnings)
		}
	}

	f, r := start("", "web", "kubectl create namespace "+meta.Name)
	must(admin.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))
	healed(f, r, "web")

	f, r = start("robot", "db", "leases.coordination.k8s.io in namespace "+meta.Name)
	must(admin.RbacV1().Roles(meta.Name).Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"},
		Verbs: []string{"get", "list", "watch", "create", "update", "delete"},
	}}}, metav1.CreateOptions{}))
	must(admin.RbacV1().RoleBindings(meta.Name).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "robot"}},
	}, metav1.CreateOptions{}))
	healed(f, r, "db")
}
