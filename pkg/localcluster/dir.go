package localcluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	stateDirName = "control-plane"
	tempPrefix   = "trimtab-cluster-"

	// lockFile marks a directory as made by this package, and is locked by a live run.
	lockFile = ".trimtab-lock"
	// tempFile marks a directory as removable once nobody holds its lock.
	tempFile = ".trimtab-temporary"
)

// A stateDir is the private, locked directory of one cluster.
type stateDir struct {
	path      string
	temporary bool
	lock      *flock.Flock
}

// openStateDir claims the state directory in parent, or a temporary one if parent is empty.
func openStateDir(parent string) (*stateDir, error) {
	if parent == "" {
		return openTempDir()
	}
	path, err := filepath.Abs(filepath.Join(parent, stateDirName))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as the cluster's directory: %w", parent, err)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	if !isOwnDir(path) || len(entries) > 0 && !exists(filepath.Join(path, lockFile)) {
		return nil, fmt.Errorf("%s was not made by a local cluster of this user: move it, or choose another directory", path)
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return nil, err
	}
	d, err := lockDir(path)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{etcdName, apiServerName, managerName} {
		if err := os.Remove(d.file(name + ".log")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(err, d.close())
		}
	}
	return d, nil
}

func openTempDir() (*stateDir, error) {
	root, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	sweep(root)
	path, err := os.MkdirTemp(root, tempPrefix)
	if err != nil {
		return nil, fmt.Errorf("making the cluster's directory: %w", err)
	}
	d, err := lockDir(path)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(path))
	}
	// Marked only once locked, so that no other process sweeps it meanwhile.
	d.temporary = true
	if err := d.write(tempFile, nil); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// sweep removes the temporary directories of runs that died without Stop.
// Failing to is no reason not to start.
func sweep(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if !strings.HasPrefix(entry.Name(), tempPrefix) || !isOwnDir(path) || !exists(filepath.Join(path, tempFile)) {
			continue
		}
		// Not creating the lock keeps this from refilling a directory that is being removed.
		lock := flock.New(filepath.Join(path, lockFile), flock.SetFlag(os.O_RDONLY))
		if locked, _ := lock.TryLock(); locked {
			_ = os.RemoveAll(path)
			_ = lock.Unlock()
		}
	}
}

func lockDir(path string) (*stateDir, error) {
	lock := flock.New(filepath.Join(path, lockFile))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", path, err)
	case !locked:
		return nil, fmt.Errorf("%s is in use by a running cluster: stop that, or choose another directory", filepath.Dir(path))
	}
	return &stateDir{path: path, lock: lock}, nil
}

func (d *stateDir) file(name string) string { return filepath.Join(d.path, name) }

func (d *stateDir) write(name string, data []byte) error {
	return os.WriteFile(d.file(name), data, 0o600)
}

func (d *stateDir) close() (err error) {
	if d.temporary {
		err = os.RemoveAll(d.path)
	}
	return errors.Join(err, d.lock.Unlock())
}

// isOwnDir reports whether path is a directory of this user's, and not a link to one.
func isOwnDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && ownedByUser(info)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
