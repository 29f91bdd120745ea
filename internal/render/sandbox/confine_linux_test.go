//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWorkerHasNothing(t *testing.T) {
	// A descriptor that the parent inherited is not marked close-on-exec.
	inherited := filepath.Join(t.TempDir(), "inherited")
	fd, err := unix.Open(inherited, unix.O_CREAT|unix.O_RDWR, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(fd) }()
	t.Setenv("PASSWORD", "hunter2")
	p := New(t.Context(), Limits{})
	mustRender(t, p, cue(honest, ""))
	worker := p.workers.idlers()[0]
	if worker.unconfined != "" {
		t.Errorf("the worker is not confined: %s", worker.unconfined)
	}
	proc := fmt.Sprint("/proc/", worker.cmd.Process.Pid)
	if environment, err := os.ReadFile(proc + "/environ"); err != nil || len(environment) > 0 {
		t.Errorf("got an environment of %d bytes and %v, want none", len(environment), err)
	}
	if target, _ := os.Readlink(fmt.Sprint(proc, "/fd/", fd)); target == inherited {
		t.Error("the worker has its parent's file")
	}
}

// TestConfinement runs again in a child, which confines itself as a worker does and then tries the test's own folder.
func TestConfinement(t *testing.T) {
	t.Parallel()
	if dir := os.Getenv("CONFINED_DIR"); dir != "" {
		_, err := enter(DefaultLimits())
		_, read := os.ReadFile(filepath.Join(dir, "file"))
		_, socket := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		fmt.Println(err, unix.Unlink(filepath.Join(dir, "file")), "|", os.IsPermission(read), "|", socket, "|", unix.Kill(os.Getppid(), 0))
		unix.Exit(0)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestConfinement$")
	child.Env = []string{"CONFINED_DIR=" + dir}
	got, err := child.CombinedOutput()
	if want := "<nil> operation not permitted | true | operation not permitted | operation not permitted"; err != nil || !strings.Contains(string(got), want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestExecutableRemoved(t *testing.T) {
	t.Parallel()
	if link := os.Getenv("REMOVED_LINK"); link != "" {
		if err := os.Remove(link); err != nil {
			t.Fatal(err)
		}
		mustRender(t, New(t.Context(), Limits{}), cue(honest, ""))
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	link := fmt.Sprint(self, ".", os.Getpid())
	if err := os.Link(self, link); err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), link, "-test.run=^TestExecutableRemoved$")
	child.Env = []string{"REMOVED_LINK=" + link}
	if out, err := child.CombinedOutput(); err != nil || os.Remove(link) == nil {
		t.Errorf("got %v, want a render by a program whose file is gone:\n%s", err, out)
	}
}
