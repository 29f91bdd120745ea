package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

var (
	errNoInput   = errors.New("no input: give -f FILE, -f FOLDER or -f -")
	errNoObjects = errors.New("the input holds no objects")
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
		return nil, errNoObjects
	}
	for _, d := range documents {
		warnOfDuplicates(cmd, d)
	}
	return documents, nil
}

func warnOfDuplicates(cmd *cobra.Command, d manifest.Document) {
	for _, duplicate := range d.Duplicates {
		warnf(cmd, "%s:%d: %s; the last value is used", d.File, duplicate.Line, duplicate)
	}
}

// each is read for a command that needs one object at a time, and keeps none.
func (f *fileFlags) each(cmd *cobra.Command, use func(manifest.Document) error) error {
	if len(f.paths) == 0 {
		return usageError(cmd, errNoInput)
	}
	_, err := interruptible(cmd.Context(), func() ([]manifest.Document, error) {
		var errs []error
		found := false
		for d, err := range f.reader(cmd).All(f.paths...) {
			if err == nil && len(errs) == 0 {
				found = true
				warnOfDuplicates(cmd, d)
				err = use(d)
			}
			if err != nil {
				errs = append(errs, err)
			}
		}
		if !found && len(errs) == 0 {
			return nil, errNoObjects
		}
		return nil, errors.Join(errs...)
	})
	return err
}

func (f *fileFlags) reader(cmd *cobra.Command) manifest.Reader {
	return manifest.Reader{Stdin: cmd.InOrStdin(), Recursive: f.recursive, Formats: f.formats}
}

// readAll prints nothing, and returns the objects of the good files along with
// the errors of the others, which causes separates.
func (f *fileFlags) readAll(cmd *cobra.Command) ([]manifest.Document, error) {
	if len(f.paths) == 0 {
		return nil, usageError(cmd, errNoInput)
	}
	return interruptible(cmd.Context(), func() ([]manifest.Document, error) {
		return f.reader(cmd).Read(f.paths...)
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
