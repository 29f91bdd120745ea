package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// patience is how long anything is waited for.
const patience = 2 * time.Minute

// Program is one of the bundled processes. Its name is also its ServiceAccount's.
type Program struct {
	sharedmain.Process
	Definitions []controller.Definition
	// Wrap, if set, stands between the program and the API server.
	Wrap transport.WrapperFunc
}

// Running is a program that has been started.
type Running struct {
	sharedmain.Addresses
	Name string
	// LogPath is the file that it logs to.
	LogPath string

	life context.Context
	stop context.CancelFunc
}

// Run starts the programs in this process, on free loopback ports, and returns once they all serve. Call it after
// Install. It first stops those of an earlier call.
func (s *Stack) Run(ctx context.Context, programs ...Program) error {
	s.stop()
	s.programs.Wait()
	s.Programs = nil
	var life context.Context
	life, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, program := range programs {
		if err := s.launch(ctx, life, program); err != nil {
			return err
		}
	}
	for _, running := range s.Programs {
		err := s.Await(ctx, running.Name+" to be ready", func(ctx context.Context) error {
			_, err := Fetch(ctx, running.Probes, "/readyz")
			return err
		})
		if err != nil {
			return err
		}
	}
	return s.Await(ctx, "the API server to call the webhook", s.admits)
}

func (s *Stack) launch(ctx, life context.Context, p Program) error {
	kubeconfig, err := s.ServiceAccountKubeconfig(ctx, Namespace, p.Name)
	if err != nil {
		return err
	}
	if p.Config, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig); err != nil {
		return err
	}
	p.Config.Wrap(p.Wrap)
	running := &Running{Name: p.Name, LogPath: filepath.Join(s.Dir, p.Name+".log")}
	log, err := os.OpenFile(running.LogPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	running.life, running.stop = context.WithCancel(life)
	listening := make(chan sharedmain.Addresses, 1)
	p.Log, p.Listening = log, func(a sharedmain.Addresses) { listening <- a }
	p.Args = slices.Concat([]string{
		"--system-namespace=" + Namespace, "--log-format=console",
		"--probe-address=127.0.0.1:0", "--metrics-address=127.0.0.1:0", "--debug-address=127.0.0.1:0",
	}, p.Args)
	s.programs.Go(func() {
		err := errors.Join(p.Run(running.life, p.Definitions...), log.Close())
		if err == nil && running.life.Err() == nil {
			err = errors.New("it has ended")
		}
		if err != nil {
			s.fail(fmt.Errorf("%s: %w", p.Name, err))
		}
	})
	select {
	case running.Addresses = <-listening:
		s.Programs = append(s.Programs, running)
		return nil
	case err := <-s.failed:
		return err
	}
}

// Await polls until check returns nil. It gives up when the stack fails or its patience ends, with the last error.
func (s *Stack) Await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		select {
		case err := <-s.failed:
			return false, err
		default:
		}
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) && last != nil {
		return fmt.Errorf("waited %s for %s: %w", patience, what, last)
	}
	return err
}

// Fetch returns the text at one of a program's endpoints. Any reply but a 200 is an error.
func Fetch(ctx context.Context, address, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = errors.New(strings.ReplaceAll(strings.TrimSpace(string(body)), "\n", "; "))
	}
	return string(body), err
}
