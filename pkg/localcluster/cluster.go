package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/lifeline"
)

// startTimeout bounds each wait for the control plane. It is far above the
// usual few seconds because CI machines are often starved.
const startTimeout = 5 * time.Minute

var errStopped = errors.New("the local cluster is stopped")

// Options configures a cluster. The zero value runs everything.
type Options struct {
	// Dir is where the cluster keeps its data, keys and logs, in a subdirectory
	// named control-plane. It is created if need be and kept after Stop; the
	// next cluster there starts empty. The default is a temporary directory,
	// which Stop removes.
	Dir string

	// NoWorkloads runs only the garbage collector and the namespace, service
	// account and ClusterRole aggregation controllers. Nothing then creates
	// pods or writes the status of a workload.
	NoWorkloads bool

	// NoControllers runs only etcd and the API server, which is cheapest.
	// Nothing is garbage collected, and a deleted namespace stays Terminating.
	NoControllers bool

	// Progress is told about slow steps, such as installing the binaries, one
	// line at a time. The default discards them.
	Progress io.Writer

	_ [0]func() // Not comparable, so that fields of any type can be added.
}

func (o Options) runsWorkloads() bool { return !o.NoWorkloads && !o.NoControllers }

// Cluster is a running control plane. Its methods are safe for concurrent use.
type Cluster struct {
	options Options
	bin     string
	dir     *stateDir
	keys    *keys
	group   *lifeline.Group
	version string

	etcdPort, apiPort int

	// life ends when the cluster does, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	stop func() error

	// mu is held while a process is started or stopped.
	mu                       sync.Mutex
	etcd, apiServer, manager *process
	kubelet                  *kubelet
}

// Start starts a control plane, and returns once it serves and the default
// namespace exists, with its default ServiceAccount if controllers run.
// ctx bounds start-up only: the cluster runs until [Cluster.Stop].
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	c := &Cluster{options: options}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.stop = sync.OnceValue(c.shutDown)
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.group, err = lifeline.New(); err != nil {
		return err
	}
	go func() {
		<-c.group.Orphaned()
		c.end(errors.New("the control plane's watchdog was killed"))
	}()
	// The directory comes first, so that a bad one is not found only after a long build.
	if c.dir, err = openStateDir(c.options.Dir); err != nil {
		return err
	}
	if c.bin, err = findBinaries(ctx, c.options); err != nil {
		return err
	}
	if c.keys, err = writeKeys(c.dir); err != nil {
		return fmt.Errorf("making the cluster's keys: %w", err)
	}
	if err := retryOnTakenPort(func() error { return c.startEtcd(ctx) }); err != nil {
		return err
	}
	if err := retryOnTakenPort(func() (err error) {
		if c.apiPort, err = freePort(); err != nil {
			return err
		}
		return c.startAPIServer(ctx)
	}); err != nil {
		return err
	}
	if c.version, err = c.serverVersion(ctx); err != nil {
		return err
	}
	return c.startControllers(ctx)
}

func (c *Cluster) startControllers(ctx context.Context) (err error) {
	if c.options.NoControllers {
		return nil
	}
	if err := c.startManager(ctx); err != nil || c.options.NoWorkloads {
		return err
	}
	c.kubelet, err = c.startKubelet(ctx)
	return err
}

// Config returns an administrator's client configuration with no client-side
// rate limit. Each call returns a copy, which the caller may change.
func (c *Cluster) Config() *rest.Config {
	return c.keys.admin.config(c.apiPort)
}

// Version returns the API server's version, such as "v1.34.3".
func (c *Cluster) Version() string { return c.version }

// Done is closed when the cluster is stopped or one of its processes dies.
func (c *Cluster) Done() <-chan struct{} { return c.life.Done() }

// Err says which process died, with the end of its log. It is nil while the
// cluster runs and after a plain Stop. A failed cluster still needs Stop.
func (c *Cluster) Err() error {
	if err := context.Cause(c.life); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// Stop ends the processes, killing any that lingers, and releases the
// directory. Further calls return the result of the first.
func (c *Cluster) Stop() error { return c.stop() }

func (c *Cluster) shutDown() error {
	const grace = 2 * time.Second
	c.end(errStopped)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kubelet.stop()
	// An API server that loses etcd first retries for many minutes.
	for _, p := range []*process{c.manager, c.apiServer, c.etcd} {
		p.stop(grace)
	}
	if c.group != nil {
		c.group.Close()
	}
	if c.dir != nil {
		return c.dir.close()
	}
	return nil
}

// Pause kills the API server, as an outage would: watches break and connections
// are refused until [Cluster.Resume]. The data stays.
func (c *Cluster) Pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pause()
}

// pause stops the controllers too. Left running they would back off, and be
// slow to return; a controller manager that is still starting would even exit.
func (c *Cluster) pause() {
	c.kubelet.stop()
	c.manager.stop(0)
	c.apiServer.stop(0)
	c.kubelet, c.manager, c.apiServer = nil, nil, nil
}

// Resume starts a paused API server again, with the same port, credentials and
// data, and returns once it serves. If it fails, the cluster stays paused.
// It does nothing to a cluster that is not paused.
func (c *Cluster) Resume(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.life); err != nil || c.apiServer != nil {
		return err
	}
	err := c.startAPIServer(ctx)
	if err == nil {
		err = c.startControllers(ctx)
	}
	if err != nil {
		c.pause()
	}
	return err
}

// await polls check until it passes. It gives up early if the cluster ends.
func (c *Cluster) await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			if cause := context.Cause(c.life); cause != nil {
				return cause
			}
			return fmt.Errorf("waiting for %s: %w (last: %w)", what, context.Cause(ctx), err)
		}
	}
}
