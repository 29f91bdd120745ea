// Package lifeline runs programs in a process group that cannot outlive this process.
//
// The group's leader is a shell that blocks on a pipe and then kills the group; the kernel closes the pipe however this
// process ends. Unlike Linux's parent-death signal, that works on macOS, covers grandchildren and does not depend on a
// thread's life. The terminal signals only its foreground group, so Ctrl-C passes this one by.
package lifeline

import (
	"fmt"
	"io"
	"os/exec"
)

// A Group is a process group with its watchdog.
type Group struct {
	leader   *exec.Cmd
	pipe     io.Closer
	orphaned chan struct{}
}

// New starts a group that holds only its watchdog.
func New() (*Group, error) {
	leader := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; kill -s KILL 0`) //nolint:noctx // Outlives every context.
	if err := join(leader, 0); err != nil {
		return nil, err
	}
	pipe, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	g := &Group{leader: leader, pipe: pipe, orphaned: make(chan struct{})}
	go func() {
		_ = leader.Wait() // It kills itself too, which is reported as an error.
		close(g.orphaned)
	}()
	return g, nil
}

// Join makes cmd start in the group.
func (g *Group) Join(cmd *exec.Cmd) error { return join(cmd, g.ID()) }

// ID is that of the group, and of its watchdog's process.
func (g *Group) ID() int { return g.leader.Process.Pid }

// Orphaned is closed once the watchdog is gone.
func (g *Group) Orphaned() <-chan struct{} { return g.orphaned }

// Close kills whatever is left in the group.
func (g *Group) Close() {
	_ = g.pipe.Close()
	<-g.orphaned
}
