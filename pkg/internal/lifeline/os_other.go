//go:build !unix

package lifeline

import (
	"errors"
	"os/exec"
)

func join(*exec.Cmd, int) error {
	return errors.New("the local cluster needs Linux or macOS; on Windows, use WSL")
}
