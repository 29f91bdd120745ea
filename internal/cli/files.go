package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// fileFlags are -f and -R.
type fileFlags struct {
	paths     []string
	recursive bool
	// formats are those of [manifest.Reader].
	formats map[string]func([]byte) ([]byte, error)
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	f := &fileFlags{}
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "also read the folders inside a folder")
	return f
}

// onlyFileFlags refuses arguments, which are usually the files that a shell made of `-f *.yaml`.
func onlyFileFlags(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("unexpected argument %q: each file needs its own -f", args[0]))
	}
	return nil
}

// read returns at least one object, or an error. It warns of duplicate keys.
func (f *fileFlags) read(cmd *cobra.Command) ([]manifest.Document, error) {
	documents, err := f.readAll(cmd)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("the input holds no objects")
	}
	for _, d := range documents {
		for _, duplicate := range d.Duplicates {
			warnf(cmd, "%s:%d: %s; the last value is used", d.File, duplicate.Line, duplicate)
		}
	}
	return documents, nil
}

// readAll prints nothing, and returns the objects of the good files along with
// the errors of the others, which causes separates.
func (f *fileFlags) readAll(cmd *cobra.Command) ([]manifest.Document, error) {
	if len(f.paths) == 0 {
		return nil, usageError(cmd, errors.New("no input: give -f FILE, -f FOLDER or -f -"))
	}
	return interruptible(cmd.Context(), func() ([]manifest.Document, error) {
		return manifest.Reader{Stdin: cmd.InOrStdin(), Recursive: f.recursive, Formats: f.formats}.Read(f.paths...)
	})
}

// interruptible lets Ctrl-C end a command that is blocked on a terminal or pipe.
func interruptible(ctx context.Context, read func() ([]manifest.Document, error)) ([]manifest.Document, error) {
	var (
		documents []manifest.Document
		err       error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		documents, err = read()
	}()
	select {
	case <-done:
		return documents, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
