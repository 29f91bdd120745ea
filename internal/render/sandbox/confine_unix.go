//go:build unix

package sandbox

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		// This leads to the running program even when its file has been replaced or removed.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// attributes keep a terminal's interrupt from the workers, which the parent still needs while it drains.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// input is standard input through the poller, where a read does not hold the worker's one processor.
func input() io.Reader {
	if unix.SetNonblock(0, true) != nil {
		return os.Stdin
	}
	return os.NewFile(0, "stdin")
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only for wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func confine(limits Limits) (unconfined string, err error) {
	// What the parent itself inherited is passed on. Whatever this process opened is marked close-on-exec.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
	filter := prepareFilter(limits)
	for _, resource := range []int{unix.RLIMIT_CORE, unix.RLIMIT_NOFILE} {
		if err := unix.Setrlimit(resource, &unix.Rlimit{}); err != nil {
			return "", fmt.Errorf("giving up files: %w", err)
		}
	}
	if err := filter(); err != nil {
		return err.Error(), nil //nolint:nilerr // The limits above hold, and the parent warns of the rest.
	}
	return "", nil
}
