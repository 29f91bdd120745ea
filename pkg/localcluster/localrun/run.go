package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/trimtab-dev/trimtab/pkg/internal/lifeline"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

// The cluster is about to go, so a long drain would save nothing.
const stopTimeout = 5 * time.Second

var errSucceeded = errors.New("the program has succeeded")

// unusable is a fault in a flag or a file.
type unusable struct{ error }

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func run(ctx context.Context, o options) (err error) {
	config, configErr := readPaths(o.config)
	examples, examplesErr := readPaths(o.examples)
	_, programErr := exec.LookPath(o.program[0])
	if err := errors.Join(configErr, examplesErr, programErr); err != nil {
		return unusable{err}
	}
	private, err := os.MkdirTemp("", "localrun-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	admin, err := claimKubeconfig(cmp.Or(o.kubeconfig, filepath.Join(private, "admin")))
	if err != nil {
		return unusable{err}
	}
	defer admin.release()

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

	group, err := lifeline.New()
	if err != nil {
		return err
	}
	defer group.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var probes string
	if o.awaitReady {
		if o.program, probes, err = withProbeAddress(ctx, o.program); err != nil {
			return err
		}
	}
	program, err := command(ctx, cluster, o, filepath.Join(private, "program"))
	if err != nil {
		return err
	}
	if err := group.Join(program); err != nil {
		return err
	}
	if err := program.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		end(fmt.Errorf("%s ended: %w", o.program[0], cmp.Or(program.Wait(), errSucceeded)))
	}()
	defer func() { end(nil); <-exited }()

	err = serve(ctx, cluster, admin, probes, examples, o.examples)
	if err = cmp.Or(context.Cause(ctx), err); errors.Is(err, errSucceeded) {
		return nil
	}
	return err
}

// serve returns once ctx or the cluster ends.
func serve(ctx context.Context, cluster *localcluster.Cluster, admin *claim, probes string, examples []*object, paths []string) error {
	if err := admin.publish(cluster.Kubeconfig()); err != nil {
		return err
	}
	defer admin.withdraw()
	if err := awaitReady(ctx, probes, admin.path); err != nil {
		return err
	}
	if err := apply(ctx, cluster, examples); err != nil {
		return err
	}
	say("\nRunning. Press Ctrl-C to stop. To look around, in another terminal:\n")
	fmt.Printf("  export KUBECONFIG=%s\n", shellescape.Quote(admin.path))
	if len(examples) > 0 {
		var files strings.Builder
		for _, path := range paths {
			files.WriteString(" -f " + shellescape.Quote(path))
		}
		fmt.Printf("  kubectl get%[1]s\n  kubectl apply%[1]s    # after editing one\n", &files)
	}
	say("")
	return report(ctx, cluster, examples)
}

func command(ctx context.Context, cluster *localcluster.Cluster, o options, kubeconfigPath string) (program *exec.Cmd, err error) {
	program = exec.CommandContext(ctx, o.program[0], o.program[1:]...)
	program.Env = append(os.Environ(), "KUBECONFIG="+kubeconfigPath)
	program.Stdout, program.Stderr = os.Stdout, os.Stderr
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	program.WaitDelay = stopTimeout
	kubeconfig := cluster.Kubeconfig()
	if o.account != "" {
		// As in its pod. The shell of someone who works on Knative often has another.
		program.Env = append(program.Env, "SYSTEM_NAMESPACE="+o.namespace)
		if kubeconfig, err = cluster.ServiceAccountKubeconfig(ctx, o.namespace, o.account); err != nil {
			return nil, err
		}
	}
	return program, os.WriteFile(kubeconfigPath, kubeconfig, 0o600)
}
