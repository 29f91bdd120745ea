//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// prepareFilter does what needs files, and returns the step that leaves only the system calls of the Go runtime.
//
// The kernel also bounds memory, for an allocation that is faster than the guard. RLIMIT_DATA lets one mapping through
// whatever its size, when it replaces a reservation as Go's do, so the filter bounds the size of each.
func prepareFilter(limits Limits) (install func() error) {
	// If the machine runs out all the same, a worker should go before its parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// Go reserves in steps of 64 MiB, and threads have stacks.
	allowance := uint64(limits.Memory+64<<20) * raceMemory
	var pages [6]uint64
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &pages[0], &pages[1], &pages[2], &pages[3], &pages[4], &pages[5])
	}
	if err == nil {
		most := pages[5]*uint64(os.Getpagesize()) + allowance + uint64(limits.Memory/4)
		err = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: most, Max: most})
	}
	if err != nil {
		err = fmt.Errorf("setting RLIMIT_DATA: %w", err)
	}
	return func() error { return errors.Join(err, seccomp(program(allowance))) }
}

func seccomp(filter []unix.SockFilter) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up privileges: %w", err)
	}
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return fmt.Errorf("installing a seccomp filter: %w", errno)
	}
	if thread != 0 {
		return fmt.Errorf("thread %d cannot take a seccomp filter", thread)
	}
	return nil
}

func program(largestMapping uint64) []unix.SockFilter {
	// Offsets in struct seccomp_data, on a little-endian machine.
	const number, architecture, first, second, secondHigh = 0, 4, 16, 24, 28
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, k uint32, yes, no uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: yes, Jf: no}
	}
	refuse := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	allow, deny := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}, refuse(unix.EPERM)

	allowed := []uint32{
		unix.SYS_FUTEX, unix.SYS_READ, unix.SYS_WRITE, unix.SYS_CLOSE, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_CTL,
		unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY, unix.SYS_GETRUSAGE,
		unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK, unix.SYS_GETRANDOM,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
		unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ,
		unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	}
	native := uint32(unix.AUDIT_ARCH_AARCH64)
	if runtime.GOARCH == "amd64" {
		const archPrctl = 158
		native, allowed = unix.AUDIT_ARCH_X86_64, append(allowed, archPrctl)
	}
	filter := []unix.SockFilter{load(architecture), jump(unix.BPF_JEQ, native, 1, 0), deny, load(number)}
	on := func(call uint32, body ...unix.SockFilter) {
		filter = append(append(filter, jump(unix.BPF_JEQ, call, 0, uint8(len(body)))), body...)
	}
	for _, call := range allowed {
		on(call, allow)
	}
	// Threads but no processes. The flags of clone3 cannot be read, and libc falls back to clone.
	on(unix.SYS_CLONE, load(first), jump(unix.BPF_JSET, unix.CLONE_THREAD, 0, 1), allow, deny)
	on(unix.SYS_CLONE3, refuse(unix.ENOSYS))
	on(unix.SYS_TGKILL, load(first), jump(unix.BPF_JEQ, uint32(os.Getpid()), 0, 1), allow, deny)
	high, low := uint32(largestMapping>>32), uint32(largestMapping&math.MaxUint32)
	on(unix.SYS_MMAP, load(secondHigh), jump(unix.BPF_JGT, high, 4, 0), jump(unix.BPF_JEQ, high, 0, 2),
		load(second), jump(unix.BPF_JGT, low, 1, 0), allow, refuse(unix.ENOMEM))
	return append(filter, deny)
}
