package localcluster

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

const (
	condaKubernetes = "1.34.3"
	condaEtcd       = "3.4.16"
)

var condaSource = source{name: "conda", version: condaKubernetes + "-etcd" + condaEtcd, install: installWithConda}

func installWithConda(ctx context.Context, dir string, progress io.Writer) error {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		say(progress, "Installing Kubernetes %s and etcd %s from conda-forge with %s. This happens once.", condaKubernetes, condaEtcd, tool)
		cmd := exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge",
			"kubernetes-server=="+condaKubernetes, "etcd=="+condaEtcd)
		var output strings.Builder
		cmd.Stdout, cmd.Stderr = &output, &output
		if err := runTool(cmd); err != nil {
			return fmt.Errorf("%s create: %w: %s", tool, err, lastLines(output.String()))
		}
		return nil
	}
	return fmt.Errorf("micromamba, mamba and conda are %w", errNoTool)
}
