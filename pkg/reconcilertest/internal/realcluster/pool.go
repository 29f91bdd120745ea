// Package realcluster runs rows on real control planes.
//
// A test binary starts one control plane for each name of a cluster. Its tables take turns, and each row leaves the
// cluster as it found it.
package realcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

type object = objects.Object

// Patience bounds each wait for a real cluster. Its garbage collector can take 30 seconds to notice a new kind.
const Patience = 2 * time.Minute

// Pool is the control planes of the process.
type Pool struct {
	turn   sync.Mutex
	planes map[string]*plane
}

var pool = Pool{planes: map[string]*plane{}}

// Acquire waits until no other table uses the control planes.
func Acquire() *Pool {
	pool.turn.Lock()
	return &pool
}

// Release hands the control planes on. It stops those that a row could not be cleared from, and says why.
func (p *Pool) Release() (err error) {
	defer p.turn.Unlock()
	for name, c := range p.planes {
		if broken := errors.Join(c.spoiled, c.Err()); broken != nil {
			err = errors.Join(err, broken, c.Stop())
			delete(p.planes, name)
		}
	}
	return err
}

type plane struct {
	*localcluster.Cluster
	// crds stay from row to row, as long as the next wants the same, since the garbage collector is slow to learn them.
	crds map[string]*object
	// spoiled is why a row could not be cleared away.
	spoiled    error
	converters converters
}

func (p *Pool) plane(name string) (*plane, error) {
	if c := p.planes[name]; c != nil {
		return c, errors.Join(c.spoiled, c.Err())
	}
	dir, err := os.MkdirTemp("", "reconcilertest-")
	if err == nil {
		err = removeAtExit(dir)
	}
	if err != nil {
		return nil, err
	}
	started, err := localcluster.Start(context.Background(), localcluster.Options{Dir: dir, NoWorkloads: true, Progress: os.Stderr})
	if err != nil {
		return nil, fmt.Errorf("starting a real cluster: %w", err)
	}
	p.planes[name] = &plane{Cluster: started, crds: map[string]*object{}}
	return p.planes[name], nil
}

// removeAtExit removes a directory once this process has ended, and with it the control plane, however that happens.
// A test binary has no hook for its exit, unless its author writes a TestMain.
func removeAtExit(dir string) error {
	cmd := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; sleep 1; rm -rf "$0"`, dir) //nolint:noctx // Outlives every context.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // This holds the pipe open.
	return nil
}

// eventually repeats try until it succeeds, or Patience ends.
func eventually(try func() error) error {
	for deadline := time.Now().Add(Patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
