package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"
)

// A change is a series of writes that can be taken back.
type change struct{ undo []func() error }

// atomically runs write, and takes back what it did if it fails.
func atomically(write func(*change) error) error {
	var c change
	err := write(&c)
	if err == nil {
		return nil
	}
	for _, undo := range slices.Backward(c.undo) {
		if failed := undo(); failed != nil && !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("cleaning up: %w", failed))
		}
	}
	return err
}

// createAll writes files that must not exist yet.
func (c *change) createAll(ctx context.Context, root string, all files) error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		mode := fs.FileMode(0o666)
		if path.Ext(name) == ".sh" {
			mode = 0o777
		}
		if err := c.create(filepath.Join(root, name), all[name], mode); err != nil {
			return err
		}
	}
	return nil
}

func (c *change) create(name string, content []byte, mode fs.FileMode) error {
	if err := c.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { return os.Remove(name) })
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func (c *change) mkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := c.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { return os.Remove(dir) })
	return nil
}

// protect notes what a file holds, or that it is absent, before something else writes it.
func (c *change) protect(name string) error {
	before, err := os.ReadFile(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.undo = append(c.undo, func() error { return os.Remove(name) })
	case err != nil:
		return err
	default:
		c.undo = append(c.undo, func() error { return replaceFile(name, before) })
	}
	return nil
}

// replaceFile gives an existing file new content all at once, so that a full disk cannot leave it cut short.
func replaceFile(name string, content []byte) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(name, content, info.Mode())
}
