// Package version says which release a running program was built from.
//
// What hack/release.sh and ko set at link time comes first, and then what the Go toolchain recorded.
package version

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

// Devel is the version of a build that recorded none, such as one by `go run`.
const Devel = "devel"

// Set with -ldflags -X.
var release, commit string

// Info describes a build.
type Info struct {
	// Version is a semantic version, one of Go's pseudo-versions, or Devel.
	Version string `json:"version"`
	// Commit is empty after `go install MODULE@VERSION`, which does not record it.
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get describes the running program.
func Get() Info {
	build, _ := debug.ReadBuildInfo()
	return describe(release, commit, build)
}

func describe(release, commit string, build *debug.BuildInfo) Info {
	if build != nil {
		if build.Main.Version != "(devel)" {
			release = cmp.Or(release, build.Main.Version)
		}
		for _, s := range build.Settings {
			if s.Key == "vcs.revision" {
				commit = cmp.Or(commit, s.Value)
			}
		}
	}
	return Info{Version: cmp.Or(release, Devel), Commit: commit, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

// String is one line that starts with the version.
func (i Info) String() string {
	if i.Commit == "" {
		return fmt.Sprintf("%s (%s, %s)", i.Version, i.Go, i.Platform)
	}
	return fmt.Sprintf("%s (commit %.12s, %s, %s)", i.Version, i.Commit, i.Go, i.Platform)
}

// WithFlag adds --version to flags, which may be nil. Parsing that flag prints the version and ends the process, so
// it is for a program's main.
func WithFlag(flags *flag.FlagSet, program string) *flag.FlagSet {
	if flags == nil {
		flags = flag.NewFlagSet(program, flag.ContinueOnError)
	}
	flags.BoolFunc("version", "print the version and exit", func(value string) error {
		if value == "true" {
			fmt.Println(program, Get())
			os.Exit(0)
		}
		return errors.New("it takes no value")
	})
	return flags
}
