package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli/lint"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
)

func newLintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint -f FILE",
		Short: "Check Applications and the other kinds without a cluster",
		Long: `Check the kinds of trimtab.dev, and Applications of app.k8s.io, without a cluster.

Properties are checked against the built-in definitions and those in the input.
Give the other manifests too, and their selectors and kinds are checked against them.
Exits with 0 if nothing is found, 1 for any finding, and 2 if some input is unusable.`,
		Example: "  trimtab lint -f application.yaml\n  kustomize build . | trimtab lint -f - -o json",
		Args:    onlyFileFlags,
	}
	files, output := addFileFlags(cmd), addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runLint(cmd, files, output) }
	return cmd
}

// runLint reports on the readable files even if others are not.
func runLint(cmd *cobra.Command, files *fileFlags, output *outputFlag) error {
	documents, readErr := files.readAll(cmd)
	switch {
	case len(documents) == 0 && readErr != nil:
		return readErr
	case len(documents) == 0:
		return errors.New("the input holds no objects")
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	report, err := lint.Check(ctx, documents, sandbox.New(ctx, sandbox.DefaultLimits()))
	if err != nil {
		return err
	}
	findings := report.Findings
	if readErr != nil {
		// What the selector matches may be in the file that could not be read.
		findings = slices.DeleteFunc(findings, func(f lint.Finding) bool { return f.Code == lint.SelectorMatchesNothing })
	} else if report.Checked == 0 {
		warnf(cmd, "the input holds nothing of trimtab.dev or app.k8s.io, so nothing was checked")
	}
	for _, unchecked := range report.Unchecked {
		warnf(cmd, "%s", unchecked)
	}
	if output.format == formatText {
		err = writeFindings(cmd.OutOrStdout(), findings)
	} else {
		err = output.write(cmd.OutOrStdout(), findings)
	}
	if err = errors.Join(readErr, err); err == nil && len(findings) > 0 {
		return errFinding
	}
	return err
}

func writeFindings(w io.Writer, findings []lint.Finding) error {
	var out strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&out, "%s:%d: %s: %s [%s]\n", terminalSafe(f.File), f.Line, f.Severity, terminalSafe(f.Message), f.Code)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
