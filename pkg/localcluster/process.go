package localcluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/lifeline"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

// startProcess runs a program in dir, appending its output to a log there.
func startProcess(g *lifeline.Group, path string, args, env []string, dir *stateDir) (*process, error) {
	name := filepath.Base(path)
	log, err := os.OpenFile(dir.file(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	offset, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...) //nolint:noctx // Outlives the context of start-up.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir.path, env, log, log
	if err := g.Join(cmd); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	p := &process{name: name, cmd: cmd, log: log.Name(), logOffset: offset, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // exitError reads the outcome from cmd.
		close(p.exited)
	}()
	return p, nil
}

type process struct {
	name      string
	cmd       *exec.Cmd
	log       string
	logOffset int64 // where this process's output begins
	stopping  atomic.Bool
	exited    chan struct{}
}

// stop asks the process to end, kills it after grace, and waits until it is
// gone. A nil process is already stopped.
func (p *process) stop(grace time.Duration) {
	if p == nil {
		return
	}
	p.stopping.Store(true)
	if grace > 0 && p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	_ = p.cmd.Process.Kill() // Fails only if it has ended.
	<-p.exited
}

// exitError describes the end of a process that has exited.
func (p *process) exitError() error {
	return fmt.Errorf("%s exited (%s): %s", p.name, p.cmd.ProcessState, p.logTail())
}

func (p *process) logTail() string {
	const window = 16 << 10
	f, err := os.Open(p.log)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = f.Close() }()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err.Error()
	}
	text, err := io.ReadAll(io.NewSectionReader(f, max(p.logOffset, size-window), window))
	if err != nil {
		return err.Error()
	}
	return lastLines(string(text))
}

// lastLines folds the end of a program's output into one line.
func lastLines(output string) string {
	const keep, width = 4, 400
	var lines []string
	for line := range strings.Lines(output) {
		line = message.Truncate(strings.Join(strings.Fields(line), " "), width)
		if line != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return "no output"
	}
	return strings.Join(lines[max(0, len(lines)-keep):], " | ")
}
