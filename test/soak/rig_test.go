//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

const (
	// patience bounds each wait. An informer that has failed for a while backs off for up to a minute.
	patience = 3 * time.Minute
	root     = "../.."
)

// rig is a control plane with Trimtab installed, and its processes, each behind a proxy of its own.
type rig struct {
	t     *testing.T
	began time.Time
	// ctx ends, with the cause, when a process ends unasked.
	ctx  context.Context
	fail context.CancelCauseFunc

	cluster *stack.Stack
	core    kubernetes.Interface
	dynamic dynamic.Interface
	network *network
	world   *world
	random  *rand.Rand

	replicas []*process
	webhook  *process
}

func newRig(t *testing.T) *rig {
	if testing.Short() {
		t.Skip("needs a real control plane, which -short leaves out")
	}
	r := &rig{t: t, began: time.Now(), random: rand.New(rand.NewPCG(*seed, 0)), network: newNetwork()}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	bin := t.TempDir()
	built := sync.OnceValue(func() error { return build(r.ctx, bin) })
	go func() { _ = built() }()

	dir, err := os.MkdirTemp("", "trimtab-soak-")
	r.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs are in %s", dir)
		} else {
			r.must(os.RemoveAll(dir))
		}
	})
	r.cluster, err = stack.Start(r.ctx, dir, os.Stderr)
	r.must(err)
	t.Cleanup(func() { r.must(r.cluster.Stop()) })
	// A short Lease makes takeovers quick, but a starved machine cannot renew it. A slow start tells of one.
	lease := min(max(time.Since(r.began)/2, 4*time.Second), 15*time.Second).Round(time.Second)
	go func() { r.fail(r.cluster.Wait(r.ctx)) }()
	r.must(r.cluster.Install(r.ctx))

	config := r.cluster.Config()
	config.Timeout, config.WarningHandler = time.Minute, rest.NoWarnings{}
	r.core, r.dynamic = kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	r.world = newWorld(r.ctx, r.dynamic, r.fork())

	r.must(built())
	for i := range 3 {
		// The deletion guard would refuse the fault that deletes a CRD.
		r.replicas = append(r.replicas, r.newProcess(fmt.Sprint("controller-", i), filepath.Join(bin, "controller"),
			"--buckets=6", "--controllers=-deletion-guard", "--lease-duration="+lease.String()))
	}
	r.webhook = r.newProcess("webhook", filepath.Join(bin, "webhook"))
	r.must(r.awaitReady())
	r.logf("started on Kubernetes %s, with Leases of %s", r.cluster.Version(), lease)
	return r
}

// build inherits GOFLAGS, so that it only has to link, and so that -race there covers the processes.
func build(ctx context.Context, bin string) error {
	// go test reuses a result unless a file or folder that the test itself read has changed.
	for _, dir := range []string{"cmd", "internal", "pkg"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "./cmd/controller", "./cmd/webhook")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, output)
	}
	return nil
}

func (r *rig) processes() []*process { return append([]*process{r.webhook}, r.replicas...) }

// fork gives a goroutine random numbers of its own.
func (r *rig) fork() *rand.Rand { return rand.New(rand.NewPCG(r.random.Uint64(), 0)) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%4.0f s  %s", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

// await polls until check returns nil. Any goroutine may call it.
func (r *rig) await(what string, check func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
		}
		select {
		case <-time.After(pause):
		case <-r.ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(r.ctx))
		}
	}
}

// awaitChanges returns once the churn has made n more changes.
func (r *rig) awaitChanges(n int) error {
	enough := r.world.changes.Load() + int64(n)
	return r.await("the churn", func() error {
		return unless(r.world.changes.Load() >= enough, "it is stuck")
	})
}

// awaitReady returns once every process is ready, the replicas alone lead, and the API server calls the webhook.
func (r *rig) awaitReady() error {
	return r.await("the processes to be ready", func() error {
		for _, p := range r.processes() {
			if _, err := p.fetch("probes", "/readyz"); err != nil {
				return err
			}
		}
		leaders, err := r.leaders()
		if err != nil {
			return err
		}
		for _, p := range r.replicas {
			buckets := leaders.of(p)
			err = errors.Join(err, unless(3*len(buckets) == len(leaders) && len(buckets) > 0, "%s leads %d of %d buckets", p.name, len(buckets), len(leaders)))
		}
		if err != nil {
			return err
		}
		return r.admit()
	})
}

// unless returns an error if ok is false.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
