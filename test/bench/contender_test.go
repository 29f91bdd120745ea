package bench

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

var (
	profiles = flag.String("contender-profiles", "", "write the CPU profile of each contender's process into this folder")
	owners   = flag.Int("owners", 1000, "how many Sites BenchmarkCreate and BenchmarkLifecycle make")
)

// contender is a program under internal/contenders, and how it is run.
type contender struct {
	name, program string
	tuned         bool
}

var (
	trimtab                = contender{"trimtab", "trimtab", false}
	knative                = contender{"knative", "knative", false}
	knativeTuned           = contender{"knative-tuned", "knative", true}
	controllerRuntime      = contender{"controller-runtime", "controllerruntime", false}
	controllerRuntimeTuned = contender{"controller-runtime-tuned", "controllerruntime", true}

	frameworks = []contender{trimtab, knative, knativeTuned, controllerRuntime, controllerRuntimeTuned}
	// withFloors adds plain client-go, which writes children as the peers do, and by server-side apply as Trimtab does.
	withFloors = slices.Concat(frameworks, []contender{{"bare-client", "bare", true}, bare("bare-apply")})
)

// bare is plain client-go, under the name of what it does in a benchmark.
func bare(name string) contender { return contender{name, "bare", false} }

// binaries holds the programs for as long as the test binary runs.
var binaries string

// build returns the path of the contender's program.
func (c contender) build(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(binaries, "contender-"+c.program)
	if _, err := os.Stat(binary); err != nil {
		if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "./internal/contenders/"+c.program).CombinedOutput(); err != nil {
			t.Fatalf("building %s: %v\n%s", c.program, err, out)
		}
	}
	return binary
}

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "trimtab-bench-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

// process is a running contender.
type process struct {
	t       testing.TB
	stdin   io.WriteCloser
	replies *json.Decoder
	log     string
	stop    func()
	os      *os.Process
}

// start returns once the contender answers.
func (c contender) start(t testing.TB, on *cluster, mode probe.Mode) *process {
	t.Helper()
	args := []string{"-mode", string(mode), fmt.Sprint("-tuned=", c.tuned)}
	if *profiles != "" {
		args = append(args, "-cpuprofile", filepath.Join(*profiles, fmt.Sprintf("%s-%d.pprof", c.name, time.Now().UnixMilli())))
	}
	cmd := exec.CommandContext(t.Context(), c.build(t), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+on.kubeconfig, "SYSTEM_NAMESPACE=kube-system")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd.Stderr = log
	p := &process{t: t, log: log.Name()}
	p.stdin, err = cmd.StdinPipe()
	check(t, err)
	cmd.Cancel, cmd.WaitDelay = p.stdin.Close, 10*time.Second
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	p.os, p.replies = cmd.Process, json.NewDecoder(stdout)
	p.stop = sync.OnceFunc(func() {
		_ = p.stdin.Close()
		_ = cmd.Wait()
	})
	t.Cleanup(p.stop)
	p.read()
	return p
}

func (p *process) ask(command probe.Command) (reading probe.Reading) {
	p.t.Helper()
	err := json.NewEncoder(p.stdin).Encode(command)
	if err == nil {
		err = p.replies.Decode(&reading)
	}
	if err != nil {
		log, _ := os.ReadFile(p.log)
		p.t.Fatalf("the contender does not answer: %v\n%s", err, log[max(0, len(log)-4096):])
	}
	return reading
}

func (p *process) read() probe.Reading { return p.ask(probe.Command{}) }

// settle waits until the contender has reconciled at least so often, and has then been at rest for half a second.
func (p *process) settle(reconciles int) probe.Reading {
	p.t.Helper()
	last, since := p.read(), time.Now()
	clustertest.Eventually(p.t, "the contender to settle", func() error {
		now := p.read()
		busy := now.CPU-last.CPU > 50*time.Millisecond
		if busy || now.Reconciles != last.Reconciles || now.Requests != last.Requests {
			last, since = now, time.Now()
		}
		if now.Reconciles < int64(reconciles) || time.Since(since) < 500*time.Millisecond {
			return fmt.Errorf("it is at %+v", now)
		}
		return nil
	})
	return last
}

func (p *process) logLines() int {
	p.t.Helper()
	log, err := os.ReadFile(p.log)
	check(p.t, err)
	return bytes.Count(log, []byte("\n"))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// each runs a benchmark for every contender.
func each(b *testing.B, contenders []contender, f func(*testing.B, contender)) {
	for _, c := range contenders {
		b.Run(c.name, func(b *testing.B) { f(b, c) })
	}
}
