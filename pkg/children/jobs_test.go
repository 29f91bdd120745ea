package children_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

// job has further fields of its spec, each followed by a comma.
func job(image, spec string) manifest {
	return parse(`{apiVersion: batch/v1, kind: Job, metadata: {name: j, labels: {team: a}}, spec: {` + spec + `
		template: {spec: {restartPolicy: Never, nodeSelector: {os: linux}, containers: [{name: main, image: ` + image + `}]}}}}`)
}

// finish reports a result as the Job controller would.
func (r *rig) finish(complete bool) {
	r.t.Helper()
	const at = `"2026-01-01T00:00:00Z"`
	status, first, second := `"startTime":`+at, "FailureTarget", "Failed"
	if complete {
		status, first, second = status+`,"completionTime":`+at, "SuccessCriteriaMet", "Complete"
	}
	r.patchAs("job-controller", job("a", ""),
		fmt.Sprintf(`{"status":{%s,"conditions":[{"type":%q,"status":"True"},{"type":%q,"status":"True"}]}}`, status, first, second), "status")
}

func TestAJobThatOthersAdjustIsNotReplaced(t *testing.T) {
	d := newDriver(t)
	queued := job("a", "suspend: true,")
	d.sync(children.Replaceable(queued))
	uid := d.live(queued).GetUID()
	d.patchAs("queue", queued, `{"spec":{"template":{"spec":{"nodeSelector":{"pool":"gpu"}}}}}`)
	d.patchAs("queue", queued, `{"spec":{"suspend":false},"metadata":{"labels":{"team":"b"}}}`)
	d.settles()
	d.want(queued, string(uid), `"suspend":false`, `"pool":"gpu"`, `"team":"a"`)
	d.sync(children.Replaceable(annotated(job("a", "suspend: true, activeDeadlineSeconds: 60,"), "later", "change")))
	d.want(queued, string(uid), `"suspend":false`, `"pool":"gpu"`, `"later"`, `"activeDeadlineSeconds":60`)
	d.staysQuiet(queued)

	d.sync(children.Replaceable(job("b", "suspend: true,")))
	d.saw(children.Replaced)
	d.want(queued, "!"+string(uid), `"suspend":true`, `!gpu`)
}

func TestAJobRunsOnceForEachSpec(t *testing.T) {
	const ttl = "ttlSecondsAfterFinished: 0,"
	j := job("a", "")
	staysGone := func(d *driver, reason string) {
		d.t.Helper()
		for range 2 {
			d.health(reason)
			if live := d.outcomes(children.Unchanged); d.live(j) != nil || !live[0].Finished || !live[0].Settled {
				d.t.Fatalf("it has run again: %+v", live[0])
			}
			d.restart()
		}
	}
	t.Run("with a TTL, which it gets once its result is recorded", func(t *testing.T) {
		d := newDriver(t)
		d.sync(children.Replaceable(job("a", ttl)))
		d.health("Progressing")
		d.want(j, "!ttlSeconds")
		d.finish(false)
		d.health("Failed")
		d.want(j, "ttlSeconds")
		d.remove(j)
		staysGone(d, "Failed")
		d.sync(children.Replaceable(job("b", ttl)))
		d.want(j, `"image":"b"`, "!ttlSeconds")
	})
	t.Run("removed before any reconcile has seen it finish", func(t *testing.T) {
		d := newDriver(t)
		d.sync(j, note("slow", "key: one"))
		d.before("PATCH", "slow", func() {
			d.finish(true)
			d.remove(j)
		})
		d.sync(j, note("slow", "key: two"))
		d.sync(j)
		staysGone(d, "Ready")
		d.sync(annotated(job("a", ttl), "later", "change"))
		staysGone(d, "Ready")
	})
	t.Run("removed by another's TTL during an outage", func(t *testing.T) {
		d := newDriver(t)
		d.sync(j)
		d.patchAs("policy", j, `{"spec":{"ttlSecondsAfterFinished":0}}`)
		d.settles()
		d.Host.Stop()
		d.finish(true)
		d.remove(j)
		d.restart()
		staysGone(d, "Progressing")
	})
	t.Run("but again if it is deleted while it runs, or has failed with no TTL", func(t *testing.T) {
		d := newDriver(t)
		d.sync(job("a", ttl))
		d.remove(j)
		d.Eventually("the Job to be recreated", func() bool { return d.live(j) != nil })
		d.sync(j)
		d.finish(false)
		d.health("Failed")
		d.remove(j)
		d.Eventually("the Job to be retried", func() bool { return d.live(j) != nil })
	})
	t.Run("and is found again after losing its labels during an outage", func(t *testing.T) {
		d := newDriver(t)
		d.sync(job("a", ttl))
		uid := d.live(j).GetUID()
		d.Host.Stop()
		d.patchAs("person", j, `{"metadata":{"labels":null}}`)
		d.finish(true)
		d.restart()
		d.health("Ready")
		d.want(j, string(uid), ownerLabel)
	})
	t.Run("and gets its labels back once it is complete", func(t *testing.T) {
		d := newDriver(t)
		d.sync(children.Replaceable(j))
		uid := d.live(j).GetUID()
		d.finish(true)
		d.health("Ready")
		d.patchAs("person", j, `{"metadata":{"labels":null}}`)
		d.settles()
		d.want(j, string(uid), ownerLabel, `"team":"a"`)
	})
}

func TestAnExportedJobIsAccepted(t *testing.T) {
	d := newDriver(t)
	exported := testkit.Must(d.client(job("a", "")).Create(t.Context(), job("a", ""), metav1.CreateOptions{}))(t)
	d.remove(exported)
	d.sync(exported)
	d.want(exported, "!"+string(exported.GetUID()))
	d.staysQuiet(exported)
}
