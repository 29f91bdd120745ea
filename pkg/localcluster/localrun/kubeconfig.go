package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
)

const kubeconfigMarker = "# Written by localrun, and removed when it stops.\n"

// A claim is one run's right to a kubeconfig's path, so that a terminal that uses the file stays with one cluster.
type claim struct {
	path string
	lock *flock.Flock
}

// claimKubeconfig also removes what a killed run left there, so that the file exists only while it works.
func claimKubeconfig(name string) (*claim, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	if old, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !bytes.HasPrefix(old, []byte(kubeconfigMarker)) {
		return nil, fmt.Errorf("%s exists, and localrun did not write it: remove it, or name another file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	c := &claim{path, flock.New(path + ".localrun-lock")}
	if locked, err := c.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another run: stop that, or name another file with --write-kubeconfig", path)
	}
	c.withdraw()
	return c, nil
}

// publish writes the file all at once, for only its owner to read.
func (c *claim) publish(kubeconfig []byte) error {
	return atomicwriter.WriteFile(c.path, append([]byte(kubeconfigMarker), kubeconfig...), 0o600)
}

// withdraw leaves a file that someone else has put there meanwhile.
func (c *claim) withdraw() {
	if content, _ := os.ReadFile(c.path); bytes.HasPrefix(content, []byte(kubeconfigMarker)) {
		_ = os.Remove(c.path)
	}
}

func (c *claim) release() {
	c.withdraw()
	_ = os.Remove(c.lock.Path())
	_ = c.lock.Unlock()
}
