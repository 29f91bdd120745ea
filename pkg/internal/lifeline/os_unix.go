//go:build unix

package lifeline

import (
	"os/exec"
	"syscall"
)

// join makes cmd start in the process group of leader, or lead a new one if that is 0.
func join(cmd *exec.Cmd, leader int) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
	return nil
}
