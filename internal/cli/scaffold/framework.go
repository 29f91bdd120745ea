package scaffold

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
	"golang.org/x/mod/sumdb/dirhash"
)

const (
	frameworkModule = "github.com/trimtab-dev/trimtab"
	downloadTimeout = 2 * time.Minute
)

// Framework is the Trimtab that a repository depends on: a checkout, or else a version.
type Framework struct {
	Dir, Version string
	// sums are the lines of go.sum for Version.
	sums string
}

// Checkout returns the checkout whose root is dir. Its path is made absolute and free of links, so that the
// repository can move.
func Checkout(dir string) (Framework, error) {
	// Links come first, since .. after one leads out of its target, as it does from a linked working directory.
	root, err := filepath.EvalSymlinks(dir)
	if err == nil && !filepath.IsAbs(root) {
		var here string
		if here, err = os.Getwd(); err == nil {
			here, err = filepath.EvalSymlinks(here)
			root = filepath.Join(here, root)
		}
	}
	var mod []byte
	if err == nil {
		mod, err = os.ReadFile(filepath.Join(root, "go.mod"))
	}
	if err == nil && modfile.ModulePath(mod) != frameworkModule {
		err = fmt.Errorf("its go.mod is that of %q", modfile.ModulePath(mod))
	}
	if err != nil {
		return Framework{}, fmt.Errorf("--framework %q is not the root of a checkout of Trimtab: %w", dir, err)
	}
	return Framework{Dir: root}, nil
}

// Find returns the framework for a command that was not told of one. That is the command's own version, if Go has it
// or, for a release, can download it; and otherwise the checkout that holds one of the places.
func Find(ctx context.Context, version string, places ...string) (Framework, error) {
	why := "this build of trimtab has no released version"
	if semver.IsValid(version) && semver.Build(version) == "" {
		sums, err := cachedSums(ctx, version)
		if err != nil && !module.IsPseudoVersion(version) {
			if sums, err = downloadSums(ctx, version); err != nil {
				why = fmt.Sprintf("Go cannot get the module of this trimtab, %s (%v)", version, err)
			}
		}
		if err == nil {
			return Framework{Version: version, sums: sums}, nil
		}
	}
	for _, dir := range places {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if framework, err := Checkout(dir); err == nil {
				return framework, nil
			}
		}
	}
	return Framework{}, fmt.Errorf("%s, and it is not being run in a checkout: pass --framework PATH, the root of a checkout of Trimtab", why)
}

// cachedSums reads the module cache, whose content Go checked as it came in. go mod download would ask the checksum
// database again, which knows nothing of a module that was installed from a private URL.
func cachedSums(ctx context.Context, version string) (string, error) {
	cache, err := exec.CommandContext(ctx, "go", "env", "GOMODCACHE").Output()
	if err != nil {
		return "", err
	}
	escaped, err := module.EscapeVersion(version)
	if err != nil {
		return "", err
	}
	base := filepath.Join(strings.TrimSpace(string(cache)), "cache", "download", frameworkModule, "@v", escaped)
	sum, err := os.ReadFile(base + ".ziphash")
	if err != nil {
		return "", err
	}
	modSum, err := dirhash.Hash1([]string{"go.mod"}, func(string) (io.ReadCloser, error) { return os.Open(base + ".mod") })
	return sumLines(version, string(bytes.TrimSpace(sum)), modSum), err
}

func downloadSums(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	// In a module, the command would add to its go.sum.
	outside, err := os.MkdirTemp("", "trimtab-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(outside)
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", frameworkModule+"@"+version)
	cmd.Dir, cmd.Env, cmd.WaitDelay = outside, append(os.Environ(), "GOWORK=off"), time.Second
	output, err := cmd.Output()
	var result struct{ Error, Sum, GoModSum string }
	if malformed := json.Unmarshal(output, &result); result.Error != "" {
		err = errors.New(strings.Join(strings.Fields(result.Error), " "))
	} else if err == nil {
		err = malformed
	}
	return sumLines(version, result.Sum, result.GoModSum), err
}

func sumLines(version, sum, modSum string) string {
	return fmt.Sprintf("%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", frameworkModule, version, sum, modSum)
}
