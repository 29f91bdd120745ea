package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/trimtab-dev/trimtab/pkg/internal/lifeline"
)

const (
	assetsEnv = "TRIMTAB_ASSETS"
	sourceEnv = "TRIMTAB_CLUSTER_SOURCE"
)

// errNoTool says that a source cannot be tried on this machine.
var errNoTool = errors.New("not on PATH")

// A source is one way to get the binaries.
type source struct {
	name    string // the value of TRIMTAB_CLUSTER_SOURCE
	version string // changes whenever what is installed does
	// install creates dir, with the binaries in dir/bin.
	install func(ctx context.Context, dir string, progress io.Writer) error
}

// findBinaries returns the directory of the binaries, installing them if need be.
func findBinaries(ctx context.Context, opts Options) (string, error) {
	sources := []source{condaSource, goSource}
	switch forced, assets := os.Getenv(sourceEnv), os.Getenv(assetsEnv); {
	case forced == condaSource.name:
		sources = []source{condaSource}
	case forced == goSource.name:
		sources = []source{goSource}
	case forced != "":
		return "", fmt.Errorf("%s is %q: want conda or go, or leave it unset", sourceEnv, forced)
	case assets != "":
		dir, err := filepath.Abs(assets)
		if err == nil {
			err = checkBinaries(dir, !opts.NoControllers)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", assetsEnv, err)
		}
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("nowhere to keep the control plane's binaries (%s can name a directory that has them): %w", assetsEnv, err)
	}
	return firstOf(ctx, sources, filepath.Join(cache, "trimtab", "cluster"), opts.Progress)
}

// firstOf returns the binaries of the first source that is cached, or else of
// the first that installs.
func firstOf(ctx context.Context, sources []source, cache string, progress io.Writer) (string, error) {
	for _, s := range sources {
		if bin := filepath.Join(s.dir(cache), "bin"); checkBinaries(bin, true) == nil {
			return bin, nil
		}
	}
	var failures error
	for i, s := range sources {
		err := s.ensure(ctx, cache, progress)
		switch {
		case err == nil:
			return filepath.Join(s.dir(cache), "bin"), nil
		case ctx.Err() != nil:
			return "", fmt.Errorf("installing the control plane: %w", context.Cause(ctx))
		case i+1 < len(sources) && !errors.Is(err, errNoTool):
			say(progress, "Installing with %s failed, so trying %s: %v", s.name, sources[i+1].name, err)
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return "", fmt.Errorf("installing the control plane: %w", failures)
}

func (s source) dir(cache string) string {
	return filepath.Join(cache, s.name+"-"+s.version+"-"+runtime.GOOS+"-"+runtime.GOARCH)
}

// ensure installs the source once, however many processes ask at the same time.
// The result appears by a rename, so nobody sees half of it.
func (s source) ensure(ctx context.Context, cache string, progress io.Writer) error {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	dir := s.dir(cache)
	lock := flock.New(dir + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		say(progress, "Waiting for another process to install the control plane in %s.", dir)
		_, err = lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Unlock() }()
	if checkBinaries(filepath.Join(dir, "bin"), true) == nil {
		return nil
	}

	// Either may be left over: one damaged, the other from an install that was killed.
	staging := dir + ".partial"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(staging)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := s.install(ctx, staging, progress); err != nil {
		return err
	}
	if err := checkBinaries(filepath.Join(staging, "bin"), true); err != nil {
		return fmt.Errorf("after installing with %s: %w", s.name, err)
	}
	return os.Rename(staging, dir)
}

func checkBinaries(dir string, withManager bool) error {
	names := []string{etcdName, apiServerName}
	if withManager {
		names = append(names, managerName)
	}
	for _, name := range names {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("no executable %s in %s", name, dir)
		}
	}
	return nil
}

// runTool runs an installer such that neither it nor its children outlive the call or this process.
func runTool(cmd *exec.Cmd) error {
	g, err := lifeline.New()
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.Join(cmd); err != nil {
		return err
	}
	// Children of a cancelled tool hold its output open until the group is closed.
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// say writes a line of progress. Nothing depends on its arrival.
func say(progress io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(progress, format+"\n", args...)
}
