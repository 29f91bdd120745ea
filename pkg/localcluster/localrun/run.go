package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/renameio/v2"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

const (
	// The cluster is about to go, so a long drain would save nothing.
	stopTimeout      = 5 * time.Second
	kubeconfigMarker = "# Written by localrun, and removed when it stops.\n"
)

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func run(ctx context.Context, o options) (err error) {
	config, err := readFolder(o.config)
	if err != nil {
		return err
	}
	examples, err := readFolder(o.examples)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(o.program[0]); err != nil {
		return err
	}
	private, err := os.MkdirTemp("", "localrun-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	published, err := filepath.Abs(cmp.Or(o.kubeconfig, filepath.Join(private, "admin")))
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(published); !errors.Is(err, fs.ErrNotExist) && !bytes.HasPrefix(old, []byte(kubeconfigMarker)) {
		return fmt.Errorf("%s exists, and localrun did not write it: remove it, or name another file", published)
	}

	say("Starting etcd, kube-apiserver and kube-controller-manager on loopback...")
	cluster, err := localcluster.Start(ctx, localcluster.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	say("Kubernetes %s is up. It has no kubelet: pods are reported Ready, and no container runs.", cluster.Version())
	if err := apply(ctx, cluster, slices.DeleteFunc(config, awaitsKo)); err != nil {
		return err
	}

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	program, err := start(ctx, cluster, o, filepath.Join(private, "program"))
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		end(fmt.Errorf("%s ended: %w", o.program[0], cmp.Or(program.Wait(), errors.New("exit status 0"))))
	}()
	defer func() { end(nil); <-exited }()

	if err := apply(ctx, cluster, examples); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	withdraw, err := publish(published, cluster.Kubeconfig())
	if err != nil {
		return err
	}
	defer withdraw()
	say("\nRunning. Press Ctrl-C to stop. To look around, in another terminal:\n")
	fmt.Printf("  export KUBECONFIG=%s\n", shellescape.Quote(published))
	if len(examples) > 0 {
		fmt.Printf("  kubectl get -f %[1]s\n  kubectl apply -f %[1]s    # after editing one\n", shellescape.Quote(o.examples))
	}
	say("")
	return report(ctx, cluster, examples)
}

func start(ctx context.Context, cluster *localcluster.Cluster, o options, kubeconfigPath string) (program *exec.Cmd, err error) {
	kubeconfig := cluster.Kubeconfig()
	if namespace, name, ok := strings.Cut(o.account, "/"); ok {
		if kubeconfig, err = cluster.ServiceAccountKubeconfig(ctx, namespace, name); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(kubeconfigPath, kubeconfig, 0o600); err != nil {
		return nil, err
	}
	program = exec.CommandContext(ctx, o.program[0], o.program[1:]...)
	program.Env = append(os.Environ(), "KUBECONFIG="+kubeconfigPath)
	program.Stdout, program.Stderr = os.Stdout, os.Stderr
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	program.WaitDelay = stopTimeout
	return program, program.Start()
}

// publish writes a kubeconfig all at once. withdraw removes it, unless a later run has put its own there.
func publish(path string, kubeconfig []byte) (withdraw func(), err error) {
	content := append([]byte(kubeconfigMarker), kubeconfig...)
	// Only its owner can read it, whatever the file that it replaces allowed.
	file, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(content); err != nil {
		return nil, err
	}
	return func() {
		if now, _ := os.ReadFile(path); bytes.Equal(now, content) {
			_ = os.Remove(path)
		}
	}, file.CloseAtomicallyReplace()
}
