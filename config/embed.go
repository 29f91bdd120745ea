// Package config embeds the manifests that install Trimtab.
//
// Files come in name order, the order in which `kubectl apply -f config/`
// takes them, and each call returns a fresh copy.
//
// It is a package only so that they can be embedded, and its Go names are outside the compatibility promise.
package config

import (
	"embed"
	"fmt"
	"io/fs"
)

//go:embed *.yaml optional/*.yaml
var files embed.FS

// File is one manifest, which may hold several YAML documents.
type File struct {
	// Name is the path below config/.
	Name string
	Data []byte
}

// Required returns the manifests that every installation needs.
func Required() ([]File, error) { return read("*.yaml") }

// Optional returns the manifests in optional/, to be applied after the required ones.
func Optional() ([]File, error) { return read("optional/*.yaml") }

func read(pattern string) ([]File, error) {
	names, err := fs.Glob(files, pattern)
	if err != nil {
		return nil, fmt.Errorf("listing embedded manifests: %w", err)
	}
	out := make([]File, len(names))
	for i, name := range names {
		data, err := files.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("reading embedded manifest: %w", err)
		}
		out[i] = File{Name: name, Data: data}
	}
	return out, nil
}
