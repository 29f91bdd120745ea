//go:build !unix

package sandbox

import (
	"io"
	"os"
	"syscall"
	"time"
)

var started = time.Now()

func executable() (string, error)      { return os.Executable() }
func attributes() *syscall.SysProcAttr { return nil }
func input() io.Reader                 { return os.Stdin }
func cpuTime() time.Duration           { return time.Since(started) }

func confine(Limits) (string, error) { return "this system cannot deny them files and sockets", nil }
