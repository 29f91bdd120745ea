//go:build linux

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

// kill sends n SIGKILLs. Each victim is started again at once, and may be killed again before it is ready.
func (r *rig) kill(n int) fault {
	return func(random *rand.Rand) (string, error) {
		killed, unheard := 0, 0
		for turn := 0; killed < n; turn++ {
			time.Sleep(time.Duration(random.Int64N(int64(lasting(500*time.Millisecond, 2*time.Second)))))
			var victims []*process
			reply := make(chan struct{})
			switch {
			case turn == 1:
				victims = []*process{r.webhook}
			case turn == 2:
				victims = r.replicas[:min(len(r.replicas), n-killed)]
			case turn%3 == 0 || turn == 7:
				// Every other one falls among the writes for a hook.
				c, err := r.catchCommit(when(turn%2 == 0, "/namespaces/"+hooked+"/"), random.IntN(5))
				if err != nil {
					return "", err
				}
				victims = slices.DeleteFunc(r.processes(), func(p *process) bool { return p.name != c.author })
				reply = c.reply
				unheard++
			default:
				victims = []*process{r.replicas[random.IntN(len(r.replicas))]}
			}
			var err error
			for _, p := range victims {
				status := p.end(syscall.SIGKILL)
				err = errors.Join(err, unless(status.Signal() == syscall.SIGKILL, "%s was not killed: %s", p.name, p.cmd.ProcessState))
				killed++
			}
			close(reply)
			for _, p := range victims {
				err = errors.Join(err, p.start())
			}
			if err != nil {
				return "", err
			}
		}
		return fmt.Sprintf("killed %d processes, %d of them between a write and its reply", killed, unheard), nil
	}
}

// catchCommit lets some of the writes whose path has a text pass, and holds back the reply to the next.
func (r *rig) catchCommit(text string, skip int) (commit, error) {
	for timeout := time.After(patience); ; {
		select {
		case c := <-r.network.commits:
			if strings.Contains(c.path, text) {
				if skip == 0 {
					return c, nil
				}
				skip--
			}
			close(c.reply)
		case <-timeout:
			return commit{}, fmt.Errorf("nothing was written in %s of churn", patience)
		}
	}
}

// leaders has the holder of each bucket's Lease.
type leaders map[string]string

func (r *rig) leaders() (leaders, error) {
	list, err := r.core.CoordinationV1().Leases(stack.Namespace).List(r.ctx, metav1.ListOptions{LabelSelector: "trimtab.dev/lease=bucket"})
	if err != nil {
		return nil, err
	}
	l := leaders{}
	for _, lease := range list.Items {
		l[lease.Name] = ptr.Deref(lease.Spec.HolderIdentity, "")
	}
	return l, nil
}

func (l leaders) of(p *process) (buckets []string) {
	for bucket, holder := range l {
		if identity := p.proxy.identity.Load(); identity != nil && strings.HasSuffix(holder, "_"+*identity) {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// handOver stops a replica in good order, and starts it again once the others have its buckets. Each time that buckets
// move there is work for all of them, which only the right contents of the new leaders' caches get done.
func (r *rig) handOver(random *rand.Rand) (string, error) {
	if err := r.awaitReady(); err != nil {
		return "", err
	}
	p := r.replicas[random.IntN(len(r.replicas))]
	before, err := r.leaders()
	if err != nil {
		return "", err
	}
	led := before.of(p)
	var disturbing sync.WaitGroup
	defer disturbing.Wait()
	disturbing.Go(r.world.disturb)
	if status := p.end(syscall.SIGTERM); status.ExitStatus() != 0 {
		return "", fmt.Errorf("after SIGTERM, %s: %s", p.name, p.cmd.ProcessState)
	}
	err = r.await("the others to take the buckets of "+p.name, func() error {
		l, err := r.leaders()
		return errors.Join(err, unless(!slices.ContainsFunc(led, func(bucket string) bool { return l[bucket] == "" || l[bucket] == before[bucket] }), "they are %v", l))
	})
	if err := errors.Join(err, p.start()); err != nil {
		return "", err
	}
	err = r.await("the new "+p.name+" to lead", func() error {
		l, err := r.leaders()
		return errors.Join(err, unless(len(l.of(p)) > 0, "it leads nothing"))
	})
	disturbing.Go(r.world.disturb)
	return fmt.Sprintf("%s handed over %d buckets, and got its share back", p.name, len(led)), errors.Join(err, r.awaitReady())
}

// freeze stops a replica until the others have taken its buckets and worked on them, and then lets it run on.
func (r *rig) freeze(random *rand.Rand) (string, error) {
	p := r.replicas[random.IntN(len(r.replicas))]
	var led []string
	leads := func() error {
		l, err := r.leaders()
		led = l.of(p)
		return errors.Join(err, unless(len(led) > 0, "it leads nothing"))
	}
	if err := errors.Join(r.await(p.name+" to lead", leads), p.cmd.Process.Signal(syscall.SIGSTOP)); err != nil {
		return "", err
	}
	began, taken := time.Now(), 0
	err := r.await("the frozen "+p.name+" to lose its buckets", func() error {
		l, err := r.leaders()
		taken = len(slices.DeleteFunc(slices.Clone(led), func(bucket string) bool { return l[bucket] == "" }))
		return errors.Join(err, unless(len(l.of(p)) == 0 && taken > 0, "it has %v", l.of(p)))
	})
	err = errors.Join(err, r.awaitChanges(lasting(5, 40)), r.resume(p))
	proof := fmt.Sprintf("%s was frozen for %.0f s, lost %d buckets to the others, and leads again", p.name, time.Since(began).Seconds(), taken)
	return proof, errors.Join(err, r.await("the resumed "+p.name+" to lead", leads))
}

// resume lets a frozen replica run on. The long form first keeps it from winning a Lease back, and wants it to write
// nothing in that time, once what it had already sent has arrived.
func (r *rig) resume(p *process) error {
	p.proxy.barred.Store(*long)
	defer p.proxy.barred.Store(false)
	if err := p.cmd.Process.Signal(syscall.SIGCONT); err != nil || !*long {
		return err
	}
	err := r.awaitChanges(10)
	before := p.proxy.sent.Load()
	err = errors.Join(err, r.awaitChanges(40))
	stale := p.proxy.sent.Load() - before
	return errors.Join(err, unless(stale == 0, "the resumed %s sent %d writes with no Lease", p.name, stale))
}
