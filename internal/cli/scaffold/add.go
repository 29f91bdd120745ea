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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const generateScript = "hack/generate.sh"

// Addition describes what [Add] writes. Group and Version default to the repository's, if it has only one.
type Addition struct {
	API
	// Scope is Namespaced or Cluster. The default is Namespaced, or that of a kind that exists.
	Scope string
	// Webhook gives the kind admission handlers.
	Webhook bool
	// NoGenerate leaves the generators for the user to run. The repository does not compile until then.
	NoGenerate bool
	// Log gets what the generators print.
	Log io.Writer
}

// A plan is what [Add] is about to write.
type plan struct {
	project
	created, edited files
	// definitions are those of the kind's package that the main file is to run.
	definitions []string
}

// Add gives the repository that holds dir another kind, or gives a kind another version or admission handlers. It returns
// the repository's root and the files that it made, apart from the generated ones.
func Add(ctx context.Context, dir string, a Addition) (root string, created []string, err error) {
	repo, err := open(dir)
	if err != nil {
		return "", nil, err
	}
	p, err := repo.plan(a)
	if err != nil {
		return "", nil, err
	}
	return repo.root, slices.Sorted(maps.Keys(p.created)), atomically(func(c *change) error {
		if err := c.createAll(ctx, repo.root, p.created); err != nil {
			return err
		}
		for name, content := range p.edited {
			if err := c.protect(repo.path(name)); err != nil {
				return err
			}
			if err := replaceFile(repo.path(name), content); err != nil {
				return err
			}
		}
		if a.NoGenerate {
			return nil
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

// plan renders what an addition needs, and refuses one that the repository has no room for.
func (r *repository) plan(a Addition) (*plan, error) {
	if a.Scope != "" && a.Scope != "Namespaced" && a.Scope != "Cluster" {
		return nil, fmt.Errorf("--scope %q must be Namespaced or Cluster", a.Scope)
	}
	p := &plan{
		project: project{API: a.API, Module: r.module, Name: r.namespace, Account: r.account, ClusterScoped: a.Scope == "Cluster"},
		created: files{}, edited: files{},
	}
	if err := cmp.Or(r.fillInGroup(&p.API), checkKind(a.Kind)); err != nil {
		return nil, err
	}
	existing, err := r.findKind(p.API)
	switch {
	case err != nil:
	case existing == nil:
		err = r.planKind(p)
	default:
		err = r.planExisting(p, existing, a)
	}
	if err == nil && a.Webhook {
		err = r.planAdmission(p)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.created)) {
		if err := r.checkFree(p.Kind, name); err != nil {
			return nil, err
		}
	}
	declared, err := r.declaredIn(path.Dir(mainFile))
	p.edited[mainFile] = r.main
	for _, definition := range p.definitions {
		if err == nil {
			p.edited[mainFile], err = register(p.edited[mainFile], p.project, definition, declared)
		}
	}
	return p, err
}

func (p *plan) create(folders ...string) error {
	rendered, err := p.render(folders...)
	maps.Copy(p.created, rendered)
	return err
}

func (r *repository) checkFree(kind, name string) error {
	if _, err := os.Lstat(r.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("--kind %q needs %s, which exists already", kind, name))
	}
	return nil
}

// planKind plans a kind that the repository does not have.
func (r *repository) planKind(p *plan) error {
	if err := r.fillInVersion(&p.API); err != nil {
		return err
	}
	if err := p.check(); err != nil {
		return err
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
	// The templates of generated code, which serve here only to find clashes, are those of a namespaced kind.
	whole, err := p.choosePackage(candidates)
	if err != nil {
		return err
	}
	p.definitions, p.Example = []string{"Controller"}, types.NamespacedName{Name: "sample"}
	if !p.ClusterScoped {
		p.Example.Namespace = metav1.NamespaceDefault
	}
	return cmp.Or(
		r.checkFree(p.Kind, "pkg/reconciler/"+p.Singular()), r.checkFree(p.Kind, "config/300-crd-"+p.Plural+".yaml"),
		r.checkDeclarations(p.project, whole), p.create(folders...))
}

func (r *repository) fillInGroup(api *API) error {
	var groups []string
	for _, existing := range r.apis {
		groups = append(groups, existing.group)
	}
	switch groups = slices.Compact(groups); {
	case api.Group == "" && len(groups) != 1:
		return fmt.Errorf("--group is needed: pkg/apis has the groups %v, going by its +groupName markers", groups)
	case api.Group == "":
		api.Group = groups[0]
	}
	return nil
}

func (r *repository) fillInVersion(api *API) error {
	var versions []string
	for _, existing := range r.apis {
		if api.Group == existing.group {
			versions = append(versions, existing.version)
		}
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
