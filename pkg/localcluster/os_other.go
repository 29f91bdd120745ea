//go:build !unix

package localcluster

import (
	"errors"
	"io/fs"
	"os/exec"
)

func joinGroup(*exec.Cmd, int) error {
	return errors.New("the local cluster needs Linux or macOS; on Windows, use WSL")
}

func ownedByUser(fs.FileInfo) bool { return false }
