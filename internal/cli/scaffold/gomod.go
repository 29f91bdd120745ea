package scaffold

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// pin makes the rendered go.mod and go.sum depend on f.
func (f Framework) pin(rendered files) error {
	mod, err := modfile.Parse("go.mod", rendered["go.mod"], nil)
	if err != nil {
		return err
	}
	if err := mod.AddRequire(frameworkModule, cmp.Or(f.Version, "v0.0.0")); err != nil {
		return err
	}
	own := mod.Module.Mod.Path
	for _, r := range mod.Require {
		if r.Mod.Path == own || r.Mod.Path == own+"/pkg" {
			return fmt.Errorf("--module %q would hide %s, which the repository depends on", own, r.Mod.Path)
		}
	}
	sums := string(rendered["go.sum"]) + f.sums
	if f.Dir != "" {
		more, err := followCheckout(mod, f.Dir)
		if err != nil {
			return fmt.Errorf("reading the checkout: %w", err)
		}
		sums += more
		if err := mod.AddReplace(frameworkModule, "", f.Dir, ""); err != nil {
			return err
		}
	}
	mod.SortBlocks()
	mod.Cleanup()
	rendered["go.mod"], rendered["go.sum"] = modfile.Format(mod.Syntax), sortSums(sums)
	if _, err := modfile.Parse("go.mod", rendered["go.mod"], nil); err != nil {
		return fmt.Errorf("go.mod cannot point at %q: %w", f.Dir, err)
	}
	return nil
}

// followCheckout copes with a checkout whose dependencies are newer than this command's. Which of them the repository
// needs cannot be told without the network, so it gets them all, with the checksums that are returned.
func followCheckout(mod *modfile.File, dir string) (sums string, err error) {
	name := filepath.Join(dir, "go.mod")
	content, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	theirs, err := modfile.ParseLax(name, content, nil)
	if err != nil {
		return "", err
	}
	if theirs.Go != nil && semver.Compare("v"+theirs.Go.Version, "v"+mod.Go.Version) > 0 {
		if err := mod.AddGoStmt(theirs.Go.Version); err != nil {
			return "", err
		}
	}
	ours := map[string]string{}
	for _, r := range mod.Require {
		ours[r.Mod.Path] = r.Mod.Version
	}
	newer := func(r *modfile.Require) bool {
		return ours[r.Mod.Path] != "" && semver.Compare(r.Mod.Version, ours[r.Mod.Path]) > 0
	}
	if !slices.ContainsFunc(theirs.Require, newer) {
		return "", nil
	}
	for _, r := range theirs.Require {
		if ours[r.Mod.Path] == "" {
			mod.AddNewRequire(r.Mod.Path, r.Mod.Version, true)
		} else if newer(r) {
			if err := mod.AddRequire(r.Mod.Path, r.Mod.Version); err != nil {
				return "", err
			}
		}
	}
	content, err = os.ReadFile(filepath.Join(dir, "go.sum"))
	return string(content), err
}

// sortSums puts the lines of a go.sum in the go command's order, once each.
func sortSums(text string) []byte {
	hashes := map[module.Version]string{}
	var modules []module.Version
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 3 {
			m := module.Version{Path: fields[0], Version: fields[1]}
			modules, hashes[m] = append(modules, m), fields[2]
		}
	}
	module.Sort(modules)
	var sorted []byte
	for _, m := range slices.Compact(modules) {
		sorted = fmt.Appendln(sorted, m.Path, m.Version, hashes[m])
	}
	return sorted
}
