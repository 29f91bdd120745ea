package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// controllerAccount is the ServiceAccount in the templates.
const controllerAccount = "controller"

// Repository describes what [New] writes.
type Repository struct {
	Module string
	API
	// Framework is called only once the names and the folder have passed, since it may download.
	Framework func(context.Context) (Framework, error)
}

// New writes a repository into dir, which must be absent, empty, or hold only .git.
func New(ctx context.Context, dir string, r Repository) error {
	if err := errors.Join(checkModule(r.Module), r.check(), checkEmpty(dir)); err != nil {
		return err
	}
	p := project{API: r.API, Module: r.Module, Name: processName(r.Module), Account: controllerAccount}
	if _, err := p.choosePackage(packageNames(r.Group)); err != nil {
		return err
	}
	var err error
	if p.Framework, err = r.Framework(ctx); err != nil {
		return err
	}
	rendered, err := p.renderWhole()
	if err != nil {
		return err
	}
	if err := p.Framework.pin(rendered); err != nil {
		return err
	}
	return atomically(func(c *change) error { return c.createAll(ctx, dir, rendered) })
}

func checkEmpty(dir string) error {
	if dir == "" {
		return errors.New("the folder's name is empty")
	}
	// Files go where filepath.Join puts them, which reads .. by its spelling and not through links.
	entries, err := os.ReadDir(filepath.Clean(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s cannot be the new folder: %w", dir, err)
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s is not empty: it holds %s; name a new folder, or add a kind to a repository with 'trimtab add'", dir, entry.Name())
		}
	}
	return nil
}

// InWorkspace reports whether a go.work file governs dir. Go then builds nothing there until that lists it.
func InWorkspace(dir string) bool {
	if setting := os.Getenv("GOWORK"); setting != "" && setting != "auto" {
		return setting != "off"
	}
	dir, err := filepath.Abs(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return true
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return false
}
