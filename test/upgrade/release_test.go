package upgrade

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

const checkout = "../.."

// release is the folder that holds the baseline's source, and its controller in bin/.
type release string

// buildRelease uses the same folder each time, since Go's build cache depends on it.
func buildRelease(t *testing.T) release {
	baseline, err := os.ReadFile(filepath.Join(checkout, "hack/baseline.txt"))
	commit := regexp.MustCompile(`(?m)^[0-9a-f]{40,64}`).Find(baseline)
	if commit == nil {
		t.Fatalf("hack/baseline.txt names no commit: %v", err)
	}
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "trimtab", "release-"+string(commit))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	lock := flock.New(dir + ".lock")
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	build := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c",
		`git archive "$1" | tar -x -f - -C "$2" && GOWORK=off go -C "$2" build -buildvcs=false -ldflags='-s -w' -o bin/ ./cmd/controller`,
		"build", string(commit), dir)
	build.Dir = checkout
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the release %s, which a shallow clone lacks: %v\n%s", commit, err, output)
	}
	return release(dir)
}

// install applies the release's manifests, except for its Deployments.
func (r release) install(c admin.Client) {
	paths, err := filepath.Glob(filepath.Join(string(r), "config", "[1-4]*.yaml"))
	c.Must(err)
	var manifests []string
	for _, path := range paths {
		manifest, err := os.ReadFile(path)
		c.Must(err)
		manifests = append(manifests, string(manifest))
	}
	c.Apply(manifests...)
}

// start runs the release's controller under its ServiceAccount.
func (r release) start(c admin.Client) (stop func()) {
	kubeconfig, err := c.Stack.ServiceAccountKubeconfig(c.Context(), stack.Namespace, "trimtab-controller")
	c.Must(err)
	path := filepath.Join(c.TempDir(), "kubeconfig")
	c.Must(os.WriteFile(path, kubeconfig, 0o600))

	var log bytes.Buffer
	cmd := exec.CommandContext(context.WithoutCancel(c.Context()), filepath.Join(string(r), "bin", "controller"), "--kubeconfig="+path,
		"--system-namespace="+stack.Namespace, "--probe-address=127.0.0.1:0", "--metrics-address=0", "--debug-address=0")
	cmd.Stdout, cmd.Stderr = &log, &log
	c.Must(cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // If it has ended already, Wait says how.
		if err := cmd.Wait(); err != nil || c.Failed() {
			c.Errorf("the release's controller ended with %v:\n%s", err, &log)
		}
	})
	c.Cleanup(stop)
	return stop
}
