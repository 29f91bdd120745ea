package sandbox

import (
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/internal/render/helm"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

const (
	// workerName is the argv[0] that makes an executable a worker. A variable would be inherited by other children.
	workerName = "trimtab-render-worker"

	exitTime   = 71
	exitMemory = 72

	// maxMessage bounds an error's text, in bytes.
	maxMessage = 4096
)

// A worker never leaves this function, so no main and no test needs to know of workers.
func init() {
	if len(os.Args) != 2 || os.Args[0] != workerName {
		return
	}
	failed := make(chan error)
	// Initialisation is tied to the main thread, which would make every hand-over a switch of threads.
	go func() { failed <- work(os.Args[1]) }()
	fmt.Fprintln(os.Stderr, <-failed)
	os.Exit(1)
}

// enter gives up all that a worker does not need, and returns what the system would not let it give up.
func enter(limits Limits) (unconfined string, err error) {
	log.SetOutput(io.Discard) // Helm logs values.
	time.Local = time.UTC
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(limits.Memory * 3 / 4)
	debug.SetMaxStack(int(limits.Memory / 4))
	debug.SetTraceback("none")
	// The first timer opens the poller's descriptors, which it cannot do later.
	time.Sleep(time.Microsecond)
	return confine(limits)
}

func work(argument string) error {
	var limits Limits
	if err := json.Unmarshal([]byte(argument), &limits); err != nil {
		return err
	}
	in := bufio.NewReader(input())
	unconfined, err := enter(limits)
	if err != nil {
		return err
	}
	renderer := engine.New()
	var packed bytes.Buffer
	deflater, err := flate.NewWriter(&packed, flate.BestSpeed)
	if err != nil {
		return err
	}
	if err := writeFrames(os.Stdout, []byte(unconfined)); err != nil {
		return err
	}
	frames := make(chan []byte)
	go listen(in, frames)
	var charts [1 + chartSlots][]byte
	for {
		encoded, chart := <-frames, <-frames
		stop := guard(limits)
		var c call
		if err := json.Unmarshal(encoded, &c); err != nil {
			return err
		}
		if len(chart) > 0 {
			charts[c.Slot] = chart
		}
		c.Request.Chart = charts[c.Slot]
		data, err := encode(&c, limits, renderer)
		if err != nil {
			return err
		}
		packed.Reset()
		deflater.Reset(&packed)
		if _, err := deflater.Write(data); err != nil {
			return err
		}
		if err := deflater.Close(); err != nil {
			return err
		}
		stop()
		if err := writeFrames(os.Stdout, packed.Bytes(), grown(limits)); err != nil {
			return err
		}
	}
}

// listen reads even during a job, so that the worker ends as soon as its parent's end of the pipe is closed.
func listen(in io.Reader, frames chan<- []byte) {
	for {
		frame, err := readFrame(in, math.MaxInt32)
		if err != nil {
			os.Exit(1)
		}
		frames <- frame
	}
}

// encode answers a call within the limits on output.
func encode(c *call, limits Limits, renderer render.Renderer) ([]byte, error) {
	r, err := answer(c, renderer)
	if err == nil && int64(len(r.Objects)+len(r.Chart.Hooks)) > limits.Objects {
		err = exceeded(c.subject(), fmt.Sprintf("%d objects are more than %d, the limit render-objects", len(r.Objects)+len(r.Chart.Hooks), limits.Objects))
	}
	if err == nil {
		var data []byte
		if data, err = json.Marshal(r); err == nil && int64(len(data)) <= limits.Output {
			return data, nil
		} else if err == nil {
			err = exceeded(c.subject(), fmt.Sprintf("the output is larger than %s, the limit render-output", quantity(limits.Output)))
		}
	}
	fault, ok := errors.AsType[*render.Error](err)
	if !ok {
		// Nothing here depends on the outside, so no retry would fix it.
		fault = &render.Error{Reason: render.InvalidTemplate, Message: c.subject() + ": " + err.Error()}
	}
	text := message.Truncate(fault.Message, maxMessage)
	return json.Marshal(reply{
		Chart: render.Chart{Lookups: r.Chart.Lookups, ReadsAPIs: r.Chart.ReadsAPIs},
		Fault: &render.Error{Reason: fault.Reason, Message: text, Incomplete: fault.Incomplete},
	})
}

func answer(c *call, renderer render.Renderer) (r reply, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the template made its evaluator panic")
		}
	}()
	ctx := context.Background()
	switch c.Op {
	case opCompile:
		err = renderer.Compile(ctx, c.Request.Component.Definition, c.Request.Chart)
	case opCheck:
		err = renderer.Check(ctx, c.Request)
	case opRender:
		var objects []render.Object
		objects, err = renderer.Render(ctx, c.Request)
		r.Objects = toWire(objects)
	case opChart:
		r.Chart, err = renderer.RenderChart(ctx, c.Request)
		r.Objects = toWire(r.Chart.Objects)
	case opJudge:
		r.Verdicts, err = renderer.Judge(ctx, c.Request, fromWire(c.Live))
	}
	return r, err
}

// guard ends the process when it passes a limit, until it is stopped. Nothing less can stop CUE.
func guard(limits Limits) (stop func()) {
	last, done := cpuTime(), make(chan struct{})
	go func() {
		ticker := time.NewTicker(10 * time.Millisecond)
		defer ticker.Stop()
		var used time.Duration
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if memory() > limits.Memory {
				os.Exit(exitMemory)
			}
			now := cpuTime()
			if !helm.GeneratingKey() {
				used += now - last
			}
			last = now
			if used > limits.CPU*raceTime {
				os.Exit(exitTime)
			}
		}
	}()
	// Once the send is taken, the guard cannot blame this job's use on the next.
	return func() { done <- struct{}{} }
}

// grown is not empty if the worker holds so much that the next job would be short of memory.
func grown(limits Limits) []byte {
	if memory() > limits.Memory/2 {
		return []byte{1}
	}
	return nil
}

// memory is what the runtime has taken from the system and not given back.
func memory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
