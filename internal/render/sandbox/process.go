package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	// errLost is a worker that ended for a reason other than its job.
	errLost = errors.New("the render worker ended")
	// errStalled may be the machine's fault, so it is no verdict.
	errStalled = errors.New("the render worker did not answer")
)

// process is the parent's side of one worker.
type process struct {
	limits     Limits
	cmd        *exec.Cmd
	in         io.WriteCloser
	out        *bufio.Reader
	stderr     head
	kill       func()
	exited     chan struct{}
	retirement *time.Timer

	greeted    bool
	unconfined string
	charts     [chartSlots]digest
	sent       int
}

func start(lifetime context.Context, limits Limits) (p *process, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("starting a render worker: %w", err)
		}
	}()
	path, err := executable()
	if err != nil {
		return nil, err
	}
	argument, err := json.Marshal(limits)
	if err != nil {
		return nil, err
	}
	// Wait would close a pipe of exec's making while the last reply is still in it.
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	ctx, cancel := context.WithCancel(lifetime)
	p = &process{limits: limits, cmd: exec.CommandContext(ctx, path), out: bufio.NewReader(out), exited: make(chan struct{})}
	p.kill = func() { cancel(); _ = out.Close() }
	p.cmd.Args, p.cmd.Env, p.cmd.Dir = []string{workerName, string(argument)}, []string{}, "/"
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = theirs, &p.stderr, attributes()
	if p.in, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		p.kill()
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() {
	p.kill()
	<-p.exited
}

// wallLimit ends a worker that hangs, or that cannot watch itself. It is no measure of a template, so it is generous.
func wallLimit(l Limits) time.Duration { return max(time.Minute, 12*l.CPU) * raceTime }

func (p *process) run(ctx context.Context, j *job) (res result, reusable bool, err error) {
	limited, cancel := context.WithTimeout(ctx, wallLimit(p.limits))
	defer cancel()
	spare := context.AfterFunc(limited, p.kill)
	packed, grown, err := p.exchange(j)
	if err == nil {
		return result{packed: packed}, spare() && !grown, nil
	}
	if !errors.Is(err, io.EOF) {
		p.kill()
	}
	<-p.exited
	switch code := p.cmd.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return result{}, false, ctx.Err()
	case !p.greeted:
		// It has seen no job, so its words hold no secret.
		line, _, _ := bytes.Cut(p.stderr, []byte("\n"))
		return result{}, false, fmt.Errorf("a render worker did not start: %s: %s", p.cmd.ProcessState, line)
	case code == exitTime:
		res.exceeded = fmt.Sprintf("rendering took more than %s of processor time, the limit render-cpu-time", p.limits.CPU)
	case limited.Err() != nil:
		return result{}, false, fmt.Errorf("%w in %s", errStalled, wallLimit(p.limits))
	case p.stderr.has("stack overflow", "stack exceeds"):
		res.exceeded = fmt.Sprintf("rendering recursed too deeply for %s, the limit render-memory", quantity(p.limits.Memory))
	case code == exitMemory, p.stderr.has("out of memory", "cannot allocate", "failed to allocate", "pthread_create failed", "address space collisions"):
		res.exceeded = fmt.Sprintf("rendering needed more than %s, the limit render-memory", quantity(p.limits.Memory))
	default:
		return result{}, false, fmt.Errorf("%w: %s", errLost, p.cmd.ProcessState)
	}
	return res, false, nil
}

func (p *process) exchange(j *job) (packed []byte, grown bool, err error) {
	if !p.greeted {
		greeting, err := readFrame(p.out, maxMessage)
		if err != nil {
			return nil, false, err
		}
		p.greeted, p.unconfined = true, string(greeting)
	}
	c := j.call
	var chart []byte
	if len(j.chart) > 0 {
		if c.Slot = 1 + slices.Index(p.charts[:], j.chartDigest); c.Slot == 0 {
			c.Slot, chart = 1+p.sent%chartSlots, j.chart
			p.charts[c.Slot-1] = j.chartDigest
			p.sent++
		}
	}
	encoded, err := json.Marshal(c)
	if err != nil {
		return nil, false, err
	}
	if err := writeFrames(p.in, encoded, chart); err != nil {
		return nil, false, errors.Join(err, io.EOF) // It is ending, and its status will say why.
	}
	if packed, err = readFrame(p.out, 2*p.limits.Output+8*maxMessage); err != nil {
		return nil, false, err
	}
	flag, err := readFrame(p.out, 1)
	return packed, len(flag) > 0, err
}

func quantity(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() }

// head keeps the start of what a worker says as it crashes. That may quote properties, so it is only searched.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxMessage-len(*h))]...)
	return len(p), nil
}

func (h *head) has(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(*h, []byte(text)) })
}
