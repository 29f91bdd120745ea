package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stdinName is the File of what was read from "-".
const stdinName = "<stdin>"

// Reader reads the paths given to -f.
type Reader struct {
	// Stdin is what "-" reads.
	Stdin io.Reader
	// Recursive also reads the folders inside a folder.
	Recursive bool
	// AllowEmptyFolders accepts a folder with no file to read, which by default is an error.
	AllowEmptyFolders bool
	// Formats turns files of further extensions, such as ".cue", from UTF-8 text into YAML or JSON.
	Formats map[string]func(text []byte) ([]byte, error)
}

// Read returns the Kubernetes objects of files, folders and "-", in order. A
// folder gives its .yaml, .yml and .json files by name, hidden ones excepted. A
// file named twice is read once.
//
// A faulty file does not hide the others: Read returns their objects along with
// errors.Join of one *Error for each faulty path.
func (r Reader) Read(paths ...string) ([]Document, error) {
	var documents []Document
	var errs []error
	for file, err := range r.files(paths) {
		if err == nil {
			var found []Document
			found, err = Parse(file.name, file.data)
			documents = append(documents, found...)
		}
		errs = append(errs, err)
	}
	return documents, errors.Join(errs...)
}

// All yields the objects and the errors that Read would return, and keeps none
// of them. A faulty file's objects up to the fault are yielded too.
func (r Reader) All(paths ...string) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		more := true
		for file, err := range r.files(paths) {
			if err == nil {
				err = eachObject(file.name, file.data, math.MaxInt, func(d Document) bool {
					more = yield(d, nil)
					return more
				})
			}
			if !more || err != nil && !yield(Document{}, err) {
				return
			}
		}
	}
}

type content struct {
	name string
	data []byte
}

// files yields each file's YAML or JSON, or why a path cannot be read.
func (r Reader) files(paths []string) iter.Seq2[content, error] {
	return func(yield func(content, error) bool) {
		seen, total := map[string]bool{}, 0
		for _, path := range paths {
			files, err := r.expand(path)
			if err != nil && !yield(content{}, err) {
				return
			}
			for _, file := range files {
				if seen[filepath.Clean(file)] {
					continue
				}
				seen[filepath.Clean(file)] = true
				name, data, err := r.load(file)
				if total += len(data); total > maxTotalBytes {
					yield(content{}, fileError(name, fmt.Errorf("the input is larger than the limit of %d MiB in all", maxTotalBytes>>20)))
					return
				}
				if err == nil {
					data, err = r.translate(name, data)
				}
				if !yield(content{name, data}, err) {
					return
				}
			}
		}
	}
}

func (r Reader) translate(file string, data []byte) ([]byte, error) {
	translate := r.Formats[extension(file)]
	if translate == nil {
		return data, nil
	}
	text, fault := decode(data)
	if fault != nil {
		fault.File = file
		return nil, fault
	}
	data, err := translate(text)
	if err != nil {
		return nil, fileError(file, err)
	}
	return data, nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// ReadPlain reads one file, or "-", with ParsePlain.
func (r Reader) ReadPlain(path string) ([]Document, error) {
	name, data, err := r.load(path)
	if err != nil {
		return nil, err
	}
	return ParsePlain(name, data)
}

func (r Reader) expand(path string) ([]string, error) {
	if strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return nil, fileError(path, errors.New("URLs are not fetched; download the file, or pipe it to -f -"))
	}
	if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
		files, err := r.list(path)
		if err == nil && len(files) == 0 && !r.AllowEmptyFolders {
			cause := "the folder has no .yaml, .yml or .json file"
			if !r.Recursive {
				cause += "; -R also reads the folders inside it"
			}
			err = fileError(path, errors.New(cause))
		}
		return files, err
	}
	return []string{path}, nil
}

// list does not follow links to folders, so it cannot loop.
func (r Reader) list(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fileError(folder, err)
	}
	var files []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && r.Recursive:
			inner, err := r.list(path)
			if err != nil {
				return nil, err
			}
			files = append(files, inner...)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, extension(path)), r.Formats[extension(path)] != nil:
			// A pipe would block. A broken link is kept, to be reported.
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
	}
	return files, nil
}

// load reads at most one byte past the limit, which is enough to refuse it.
func (r Reader) load(path string) (name string, data []byte, err error) {
	name, in := stdinName, r.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, nil, fileError(path, err)
		}
		defer func() { _ = file.Close() }()
		name, in = path, file
	}
	if in == nil {
		return name, nil, fileError(name, errors.New("there is no standard input"))
	}
	if data, err = io.ReadAll(io.LimitReader(in, MaxFileBytes+1)); err != nil {
		return name, nil, fileError(name, err)
	}
	return name, data, nil
}

func fileError(file string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: file, Err: err}
}
