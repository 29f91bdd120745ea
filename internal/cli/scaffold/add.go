package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"time"
)

const generateScript = "hack/generate.sh"

// Addition describes what [Add] writes. Group and Version default to the repository's, if it has only one.
type Addition struct {
	API
	// NoGenerate leaves the generators for the user to run. The repository does not compile until then.
	NoGenerate bool
	// Log gets what the generators print.
	Log io.Writer
}

// Add gives the repository that holds dir another kind. It returns the repository's root and the files that it made,
// apart from the generated ones.
func Add(ctx context.Context, dir string, a Addition) (root string, created []string, err error) {
	repo, err := open(dir)
	if err != nil {
		return "", nil, err
	}
	p, rendered, err := repo.plan(a.API)
	if err != nil {
		return "", nil, err
	}
	declared, err := repo.declaredIn(path.Dir(mainFile))
	if err != nil {
		return "", nil, err
	}
	main, err := register(repo.main, p, declared)
	if err != nil {
		return "", nil, err
	}
	return repo.root, slices.Sorted(maps.Keys(rendered)), atomically(func(c *change) error {
		if err := errors.Join(c.createAll(ctx, repo.root, rendered), c.protect(repo.path(mainFile))); err != nil {
			return err
		}
		if err := replaceFile(repo.path(mainFile), main); err != nil || a.NoGenerate {
			return err
		}
		// The script writes only these in place, and the rest once nothing can fail.
		for _, api := range append(repo.apis, apiPackage{name: p.Package, version: p.Version}) {
			if err := c.protect(repo.path(api.dir(), "zz_generated.deepcopy.go")); err != nil {
				return err
			}
		}
		return generate(ctx, repo.root, a.Log)
	})
}

func generate(ctx context.Context, root string, log io.Writer) error {
	_, _ = fmt.Fprintf(log, "Running %s, which builds the generators the first time...\n", generateScript)
	cmd := exec.CommandContext(ctx, "bash", generateScript)
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, log, log
	// bash waits for the running generator before it acts on this, so nothing writes during the clean-up.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()) {
		if ctx.Err() != nil {
			return fmt.Errorf("the kind was not added: %w", context.Cause(ctx))
		}
		return fmt.Errorf("%s failed, so the kind was not added: %w", generateScript, err)
	}
	return nil
}

// plan renders the files that a kind needs, and refuses one that the repository has no room for.
func (r *repository) plan(api API) (project, files, error) {
	p := project{API: api, Module: r.module, Name: r.namespace, Account: r.account}
	if err := r.fillIn(&p.API); err != nil {
		return p, nil, err
	}
	if err := p.check(); err != nil {
		return p, nil, err
	}
	candidates, folders := packageNames(p.Group), []string{kindTemplates, apiTemplates}
	for _, existing := range r.apis {
		candidates = slices.DeleteFunc(candidates, func(name string) bool { return name == existing.name })
	}
	for _, existing := range r.apis {
		if existing.group == p.Group {
			candidates = []string{existing.name}
			if existing.version == p.Version {
				folders = folders[:1]
			}
		}
	}
	whole, err := p.choosePackage(candidates)
	if err != nil {
		return p, nil, err
	}
	rendered, err := p.render(folders...)
	if err != nil {
		return p, nil, err
	}
	taken := append([]string{"pkg/reconciler/" + p.Singular()}, slices.Sorted(maps.Keys(rendered))...)
	for _, name := range append(taken, "config/300-crd-"+p.Plural+".yaml") {
		if _, err := os.Lstat(r.path(name)); !errors.Is(err, fs.ErrNotExist) {
			return p, nil, cmp.Or(err, fmt.Errorf("--kind %q needs %s, which exists already", p.Kind, name))
		}
	}
	return p, rendered, r.checkDeclarations(p, whole)
}

// fillIn gives api the group and version that it leaves out.
func (r *repository) fillIn(api *API) error {
	var groups, versions []string
	for _, existing := range r.apis {
		groups = append(groups, existing.group)
		if api.Group == "" || api.Group == existing.group {
			versions = append(versions, existing.version)
		}
	}
	switch groups = slices.Compact(groups); {
	case api.Group == "" && len(groups) != 1:
		return fmt.Errorf("--group is needed: pkg/apis has the groups %v, going by its +groupName markers", groups)
	case api.Group == "":
		api.Group = groups[0]
	}
	switch {
	case api.Version != "":
	case len(versions) > 1:
		return fmt.Errorf("--version is needed: %s has the versions %v", api.Group, versions)
	case len(versions) == 1:
		api.Version = versions[0]
	default:
		api.Version = DefaultVersion
	}
	return nil
}

// checkDeclarations compares the names that the kind's own Go files would declare with those beside them: a kind
// WebsiteSpec, say, has no room next to Website.
func (r *repository) checkDeclarations(p project, whole files) error {
	for _, name := range slices.Sorted(maps.Keys(whole)) {
		if base := path.Base(name); path.Base(path.Dir(name)) != p.Version || base != p.Singular()+".go" && base != p.Singular()+"_types.go" {
			continue
		}
		wanted, err := declarations(name, whole[name])
		if err != nil {
			return err
		}
		declared, err := r.declaredIn(path.Dir(name))
		if err != nil {
			return err
		}
		for _, name := range wanted {
			if file, taken := declared[name]; taken {
				return fmt.Errorf("--kind %q needs the name %s, which %s has taken", p.Kind, name, file)
			}
		}
	}
	return nil
}
