//go:build unix

package localcluster

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// joinGroup makes cmd start in the process group of leader, or lead a new one if that is 0.
func joinGroup(cmd *exec.Cmd, leader int) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
	return nil
}

func ownedByUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}
