//go:build linux

package soak

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
)

// process is one of the programs under its shipped ServiceAccount, through all its restarts.
type process struct {
	rig   *rig
	name  string
	args  []string
	proxy *proxy
	*life
	// logs has a file for each life, and workers the render workers that the past lives had at their end.
	logs    []string
	workers []task
}

type life struct {
	cmd    *exec.Cmd
	ending atomic.Bool
	exited chan struct{}
}

func (r *rig) newProcess(name, program string, args ...string) *process {
	text, err := r.cluster.ServiceAccountKubeconfig(r.ctx, stack.Namespace, "trimtab-"+filepath.Base(program))
	r.must(err)
	kubeconfig, err := clientcmd.Load(text)
	r.must(err)
	p := &process{rig: r, name: name}
	p.proxy, err = r.network.insert(name, kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster])
	r.must(err)
	r.t.Cleanup(p.proxy.close)
	path := filepath.Join(r.cluster.Dir, name+".kubeconfig")
	r.must(clientcmd.WriteToFile(*kubeconfig, path))

	p.args = append([]string{
		program, "--kubeconfig=" + path, "--system-namespace=" + stack.Namespace,
		"--probe-address=127.0.0.1:0", "--metrics-address=0", "--debug-address=127.0.0.1:0",
	}, args...)
	r.must(p.start())
	r.t.Cleanup(func() { p.end(syscall.SIGKILL) })
	return p
}

func (p *process) start() error {
	log, err := os.Create(filepath.Join(p.rig.cluster.Dir, fmt.Sprintf("%s.%03d.log", p.name, len(p.logs))))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	l := &life{cmd: exec.Command(p.args[0], p.args[1:]...), exited: make(chan struct{})} //nolint:noctx // end stops it.
	l.cmd.Stdout, l.cmd.Stderr = log, log
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := l.cmd.Start(); err != nil {
		return err
	}
	p.life, p.logs = l, append(p.logs, log.Name())
	go func() {
		defer close(l.exited)
		if err := l.cmd.Wait(); !l.ending.Load() {
			p.rig.fail(errors.Join(fmt.Errorf("%s ended unasked: see %s", p.name, log.Name()), err))
		}
	}()
	return nil
}

// end sends a signal, and waits until the process has gone.
func (p *process) end(signal syscall.Signal) syscall.WaitStatus {
	if !p.ending.Swap(true) {
		p.workers = append(p.workers, p.children()...)
		_ = p.cmd.Process.Signal(signal) // If it has ended already, its status says so.
	}
	<-p.exited
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// fetch reads from the endpoint "probes" or "debug", whose address the process logs as it starts.
func (p *process) fetch(endpoint, path string) (string, error) {
	log, err := os.ReadFile(p.logs[len(p.logs)-1])
	if err != nil {
		return "", err
	}
	address := regexp.MustCompile(`"` + endpoint + `":"(127\.0\.0\.1:\d+)"`).FindSubmatch(log)
	if address == nil {
		return "", fmt.Errorf("%s has not started yet", p.name)
	}
	text, err := stack.Fetch(p.rig.ctx, string(address[1]), path)
	if err != nil {
		return "", fmt.Errorf("%s of %s: %w", path, p.name, err)
	}
	return text, nil
}

// task is a live process of the system. Its time of birth tells it from a later one with the same ID.
type task struct{ id, parent, born string }

func readTask(id string) (task, bool) {
	stat, _ := os.ReadFile(filepath.Join("/proc", id, "stat"))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return task{}, false
	}
	return task{id: id, parent: fields[1], born: fields[19]}, true
}

func (t task) ended() bool {
	now, ok := readTask(t.id)
	return !ok || now.born != t.born
}

// children are the process's render workers.
func (p *process) children() (found []task) {
	lists, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range lists {
		if t, ok := readTask(filepath.Base(path)); ok && t.parent == strconv.Itoa(p.cmd.Process.Pid) {
			found = append(found, t)
		}
	}
	return found
}

var crash = regexp.MustCompile(`(?im)^.*(DATA RACE|panic|fatal error).*$`)

// shutDown wants a clean exit, no worker to outlive its parent, and no crash in any log.
func (r *rig) shutDown() {
	r.t.Helper()
	r.must(r.ctx.Err())
	var workers []task
	for _, p := range r.processes() {
		if status := p.end(syscall.SIGTERM); status.ExitStatus() != 0 {
			r.t.Errorf("after SIGTERM, %s: %s", p.name, p.cmd.ProcessState)
		}
		workers = append(workers, p.workers...)
		for _, path := range p.logs {
			log, err := os.ReadFile(path)
			r.must(err)
			if line := crash.Find(log); line != nil {
				r.t.Errorf("%s: %.500s", path, line)
			}
		}
	}
	r.must(unless(len(workers) > 0, "no process had a render worker as it ended, so none could be left behind"))
	r.must(r.await("the render workers to end", func() error {
		left := slices.DeleteFunc(slices.Clone(workers), task.ended)
		return unless(len(left) == 0, "%+v outlive their parents", left)
	}))
	r.logf("stopped cleanly after %d changes and %d writes; all %d render workers ended with their parents",
		r.world.changes.Load(), r.network.writes.Load(), len(workers))
}
