package stack

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	kubeconfigName = "kubeconfig"
	// kubeconfigMarker tells our file from a user's. It names an extension too, since kubectl drops comments.
	kubeconfigMarker = "# Written by trimtab, and good only while that run lasts.\n" +
		"extensions:\n- name: " + extensionName + "\n  extension: {}\n"
	extensionName = "trimtab.dev/local-cluster"
)

// folder is a stack's directory, locked against a second run.
type folder struct {
	path      string
	temporary bool
	lock      *flock.Flock
}

// openFolder removes the kubeconfig of a run that was killed, since scripts wait for that file to appear.
func openFolder(dir string) (f *folder, err error) {
	f = &folder{temporary: dir == ""}
	if f.temporary {
		f.path, err = os.MkdirTemp("", "trimtab-")
	} else if f.path, err = filepath.Abs(dir); err == nil {
		err = os.MkdirAll(f.path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("making the cluster's folder: %w", err)
	}
	f.lock = flock.New(filepath.Join(f.path, ".trimtab.lock"))
	switch locked, err := f.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", f.path, err)
	case !locked:
		return nil, fmt.Errorf("%s is in use by another run: stop that one, or choose another folder", f.path)
	}
	if err := f.removeKubeconfig(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) removeKubeconfig() error {
	path := filepath.Join(f.path, kubeconfigName)
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !bytes.Contains(content, []byte(extensionName)):
		return fmt.Errorf("%s was not written by trimtab, and is left as it is: move it, or choose another folder", path)
	default:
		return os.Remove(path)
	}
}

func (f *folder) close() error {
	err := f.lock.Close()
	if f.temporary {
		err = errors.Join(err, os.RemoveAll(f.path))
	}
	return err
}
