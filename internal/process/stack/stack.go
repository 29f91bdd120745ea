// Package stack runs Trimtab on a local control plane as a cluster would: installed from config/, with each program
// under its own ServiceAccount, so that a missing permission shows.
package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/moby/sys/atomicwriter"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

// Stack is a local control plane, and the programs that run against it.
type Stack struct {
	*localcluster.Cluster
	// Dir holds the kubeconfig, each program's log, and the control plane's data.
	Dir string
	// Programs are those that Run has started.
	Programs []*Running
	// Targets are the further clusters that AddTargets has started.
	Targets []*Target

	folder *folder
	// failed receives the first fault of the cluster or of a program.
	failed   chan error
	stop     context.CancelFunc
	programs sync.WaitGroup
}

// Start starts an empty control plane in dir, or with "" in a temporary folder that Stop removes.
func Start(ctx context.Context, dir string, progress io.Writer) (*Stack, error) {
	folder, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	cluster, err := localcluster.Start(ctx, localcluster.Options{Dir: folder.path, Progress: progress})
	if err != nil {
		return nil, errors.Join(err, folder.close())
	}
	s := &Stack{Cluster: cluster, Dir: folder.path, folder: folder, failed: make(chan error, 1), stop: func() {}}
	go func() {
		<-cluster.Done()
		s.fail(cluster.Err())
	}()
	return s, nil
}

func (s *Stack) fail(err error) {
	if err != nil {
		select {
		case s.failed <- err:
		default:
		}
	}
}

// Publish writes the administrator's kubeconfig, all at once, and returns its path.
func (s *Stack) Publish() (string, error) {
	path := filepath.Join(s.Dir, kubeconfigName)
	content := append([]byte(kubeconfigMarker), s.Kubeconfig()...)
	if err := atomicwriter.WriteFile(path, content, 0o600); err != nil {
		return "", fmt.Errorf("writing %s: %w", path, err)
	}
	return path, nil
}

// Wait returns nil when ctx ends, or the fault that ended the cluster or a program before that.
func (s *Stack) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.failed:
		return err
	}
}

// Stop withdraws the kubeconfig, lets the programs drain, and stops the control planes.
func (s *Stack) Stop() error {
	withdrawn := s.folder.removeKubeconfig()
	s.stop()
	s.programs.Wait()
	errs := make([]error, len(s.Targets))
	var stopping sync.WaitGroup
	for i, target := range s.Targets {
		stopping.Go(func() { errs[i] = target.Stop() })
	}
	stopped := s.Cluster.Stop()
	stopping.Wait()
	return errors.Join(withdrawn, stopped, errors.Join(errs...), s.folder.close())
}
