package runner

import (
	"bytes"
	"fmt"
	"regexp"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
)

func init() {
	if !testing.Testing() {
		return
	}
	// A wait on a channel from outside a bubble stops its clock for good. A nil channel is as silent, and does not.
	wait.NeverStop = nil
	// The second handler sleeps until a millisecond after the last error, by whichever clock that had.
	if len(utilruntime.ErrorHandlers) > 1 {
		utilruntime.ErrorHandlers = slices.Delete(slices.Clone(utilruntime.ErrorHandlers), 1, 2)
	}
}

// lastWords is how long goroutines get to end after their process has stopped.
const lastWords = time.Minute

var bubblePattern = regexp.MustCompile(`synctest bubble \d+\b`)

// inBubble calls f on a fake clock, and describes the goroutines that it leaves behind.
func inBubble(f func()) (leaked []string) {
	// synctest ends its caller's goroutine after a data race, which the test that runs the table reports.
	onNewGoroutine(func() { leaked = runBubble(f) })
	return leaked
}

// onNewGoroutine calls f and waits for it, even if it ends by runtime.Goexit, as t.Fatal does.
func onNewGoroutine(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

// goroutineHeader returns the first line of the caller's stack, which has its number and its bubble.
func goroutineHeader() string {
	dump := make([]byte, 128)
	header, _, _ := bytes.Cut(dump[:goruntime.Stack(dump, false)], []byte("\n"))
	return string(header)
}

func runBubble(f func()) (leaked []string) {
	var bubble string
	defer func() {
		// This is how synctest says that goroutines remain. They stay blocked for good.
		if value := recover(); value != nil {
			if !strings.HasPrefix(fmt.Sprint(value), "deadlock") {
				panic(value)
			}
			leaked = goroutinesOf(bubble)
		}
	}()
	// synctest takes only a T, which a benchmark or a Ginkgo spec lacks. It uses nothing that a running test would add.
	synctest.Test(new(testing.T), func(*testing.T) {
		bubble = bubblePattern.FindString(goroutineHeader())
		onNewGoroutine(f)
		time.Sleep(lastWords)
	})
	return nil
}

// goroutinesOf says where each goroutine of a bubble was started and where it waits.
func goroutinesOf(bubble string) (found []string) {
	dump := make([]byte, 1<<20)
	for goruntime.Stack(dump, true) == len(dump) {
		dump = make([]byte, 4*len(dump))
	}
	for stack := range strings.SplitSeq(strings.TrimRight(string(dump), "\x00\n"), "\n\n") {
		lines := strings.Split(stack, "\n")
		if bubblePattern.FindString(lines[0]) != bubble || len(lines) < 3 {
			continue
		}
		waits := 1
		for waits+2 < len(lines) && (strings.HasPrefix(lines[waits], "time.") || strings.HasPrefix(lines[waits], "sync.") || strings.HasPrefix(lines[waits], "runtime.")) {
			waits += 2
		}
		found = append(found, fmt.Sprintf("started at %s, waiting at %s", position(lines[len(lines)-1]), position(lines[waits+1])))
	}
	slices.Sort(found)
	if len(found) == 0 {
		return []string{"its stack could not be found"}
	}
	return slices.Compact(found)
}

func position(line string) string {
	text, _, _ := strings.Cut(strings.TrimSpace(line), " +0x")
	return text
}
