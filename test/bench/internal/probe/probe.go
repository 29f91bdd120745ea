package probe

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Name is that of the i-th ConfigMap, Site or pod.
func Name(i int) string { return fmt.Sprintf("n%05d", i) }

// Queue is a contender's way into its controller.
type Queue struct {
	// Enqueue adds a key as a fresh change does.
	Enqueue func(types.NamespacedName)
	// Resync adds the keys as a periodic resync does.
	Resync func([]types.NamespacedName)
}

// Probe measures the process that it is in.
type Probe struct {
	Mode Mode
	// Tuned turns on the options that close a framework's gap to the others.
	Tuned bool
	// Config counts its requests, and has no rate limit.
	Config *rest.Config

	requests, writes, conflicts, reconciles, received atomic.Int64
	// goal is the count of reconciles at which reached is signalled.
	goal    atomic.Int64
	reached chan struct{}
	race    atomic.Pointer[race]
}

// Start reads the flags and $KUBECONFIG. Like the rest of the package, it ends the process on an error.
func Start() *Probe {
	p := &Probe{reached: make(chan struct{}, 1)}
	flags := flag.NewFlagSet("contender", flag.ExitOnError)
	flags.StringVar((*string)(&p.Mode), "mode", string(Sites), "empty, sites, replica, pods or webhook")
	flags.BoolVar(&p.Tuned, "tuned", false, "use the framework's faster options")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this file")
	Must(flags.Parse(os.Args[1:]))
	var err error
	if *profile != "" {
		file, err := os.Create(*profile)
		Must(err)
		Must(pprof.StartCPUProfile(file))
	}
	p.Config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	Must(err)
	p.Config.QPS = -1
	p.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{next, p} })
	return p
}

// Must ends the process on an error.
func Must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type counter struct {
	next http.RoundTripper
	*Probe
}

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	if request.Method != http.MethodGet {
		c.writes.Add(1)
	}
	response, err := c.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusConflict {
		c.conflicts.Add(1)
	}
	if err == nil && c.Mode == Pods {
		response.Body = meter{response.Body, &c.received}
	}
	return response, err
}

type meter struct {
	io.ReadCloser
	total *atomic.Int64
}

func (m meter) Read(into []byte) (int, error) {
	n, err := m.ReadCloser.Read(into)
	m.total.Add(int64(n))
	return n, err
}

// Reconciled is called at the end of every reconcile, with the key's name.
func (p *Probe) Reconciled(name string) {
	if r := p.race.Load(); r != nil {
		r.pass(name)
	}
	if p.reconciles.Add(1) == p.goal.Load() {
		p.reached <- struct{}{}
	}
}

// Serve answers commands, and ends the process when its standard input closes.
func (p *Probe) Serve(queue Queue) {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var command Command
		err := in.Decode(&command)
		if errors.Is(err, io.EOF) {
			pprof.StopCPUProfile()
			os.Exit(0)
		}
		Must(err)
		Must(out.Encode(p.obey(command, queue)))
	}
}

func (p *Probe) obey(command Command, queue Queue) (r Reading) {
	keys := make([]types.NamespacedName, command.Keys)
	for i := range keys {
		keys[i] = types.NamespacedName{Namespace: Namespace, Name: Name(i)}
	}
	began := time.Now()
	for left := command.Run; left > 0; left -= len(keys) {
		round := keys[:min(left, len(keys))]
		p.goal.Store(p.reconciles.Load() + int64(len(round)))
		for _, key := range round {
			queue.Enqueue(key)
		}
		<-p.reached
	}
	r.Took = time.Since(began)
	if command.Overtake {
		r.Behind = p.overtake(keys, queue)
	}
	if command.Heap {
		// The second cycle empties the sync.Pools.
		runtime.GC()
		runtime.GC()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	var usage syscall.Rusage
	Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	r.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	r.Allocations, r.Heap, r.Received = memory.Mallocs, memory.HeapAlloc, p.received.Load()
	r.Reconciles, r.Requests, r.Writes, r.Conflicts = p.reconciles.Load(), p.requests.Load(), p.writes.Load(), p.conflicts.Load()
	return r
}
