package localcluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed" // for the pinned module
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// goKubernetes is the version of k8s.io/kubernetes in controlplane/go.mod.txt.
const goKubernetes = "v1.36.3"

// The module's files end in .txt because go:embed refuses a nested module.
var (
	//go:embed controlplane/go.mod.txt
	goMod string
	//go:embed controlplane/go.sum.txt
	goSum string
	//go:embed controlplane/main.go.txt
	goMain string
)

var goSource = source{
	name:    "go",
	version: fmt.Sprintf("%s-%.4x", goKubernetes, sha256.Sum256([]byte(goMod+goMain))),
	install: buildWithGo,
}

func buildWithGo(ctx context.Context, dir string, progress io.Writer) error {
	if _, err := exec.LookPath("go"); err != nil {
		return fmt.Errorf("go is %w", errNoTool)
	}
	say(progress, "Building Kubernetes %s and etcd with the Go toolchain. This happens once, and takes several minutes.", goKubernetes)
	src, bin := filepath.Join(dir, "src"), filepath.Join(dir, "bin")
	if err := os.MkdirAll(src, 0o700); err != nil {
		return err
	}
	for name, text := range map[string]string{"go.mod": goMod, "go.sum": goSum, "main.go": goMain} {
		if err := os.WriteFile(filepath.Join(src, name), []byte(text), 0o600); err != nil {
			return err
		}
	}

	// Listing the packages downloads their modules, and gives a total to count up to.
	say(progress, "Fetching the sources.")
	var packages, messages bytes.Buffer
	list := goCommand(ctx, src, "list", "-deps", ".")
	list.Stdout, list.Stderr = &packages, &messages
	if err := runTool(list); err != nil {
		return fmt.Errorf("go list: %w: %s", err, lastLines(messages.String()))
	}

	meter := &buildMeter{progress: progress, total: bytes.Count(packages.Bytes(), []byte("\n"))}
	build := goCommand(ctx, src, "build", "-v", "-buildvcs=false", "-o", filepath.Join(bin, apiServerName),
		// Debug information and inlining cost much build time and matter little here.
		"-gcflags=all=-dwarf=false", "-gcflags=k8s.io/...=-dwarf=false -l",
		"-ldflags=-s -w "+versionFlags(), ".")
	build.Stdout, build.Stderr = meter, meter
	if err := runTool(build); err != nil {
		return fmt.Errorf("go build: %w: %s", err, lastLines(meter.output.String()))
	}
	for _, name := range []string{etcdName, managerName} {
		if err := os.Symlink(apiServerName, filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}

// goCommand keeps the caller's proxy and cache settings, and overrides those
// that would change what is built. An empty value would not do that: the go
// command falls back to what `go env -w` stored.
func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOFLAGS=-mod=readonly", "GOWORK=off", "GO111MODULE=on", "CGO_ENABLED=0",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "GOGC=200")
	return cmd
}

// versionFlags stamps the version, without which kubectl cannot parse the server's.
func versionFlags() string {
	const set = "-X k8s.io/component-base/version."
	parts := strings.Split(strings.TrimPrefix(goKubernetes, "v"), ".")
	return set + "gitVersion=" + goKubernetes + " " + set + "gitMajor=" + parts[0] + " " + set + "gitMinor=" + parts[1]
}

// A buildMeter turns the output of go build -v, a line a package, into an occasional report.
type buildMeter struct {
	progress    io.Writer
	total, done int
	reported    time.Time
	output      strings.Builder
}

func (m *buildMeter) Write(p []byte) (int, error) {
	m.done += bytes.Count(p, []byte("\n"))
	if time.Since(m.reported) >= 15*time.Second {
		m.reported = time.Now()
		say(m.progress, "Compiling package %d of at most %d.", min(m.done, m.total), m.total)
	}
	return m.output.Write(p)
}
