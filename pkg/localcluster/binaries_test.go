package localcluster

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Error(err)
	}
}

func writeBinaries(t *testing.T, dir, script string) {
	t.Helper()
	for _, name := range []string{etcdName, apiServerName, managerName} {
		writeFile(t, filepath.Join(dir, name), "#!/bin/sh\n"+script)
	}
}

// isolate gives the test an empty cache and a PATH of only the given scripts, and returns the cache.
func isolate(t *testing.T, tools map[string]string) string {
	t.Helper()
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "PATH": home, assetsEnv: "", sourceEnv: ""} {
		t.Setenv(name, value)
	}
	for name, script := range tools {
		writeFile(t, filepath.Join(home, name), "#!/bin/sh\n"+script)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "trimtab", "cluster")
}

func TestStartSaysWhyItCannot(t *testing.T) {
	crashing := t.TempDir()
	writeBinaries(t, crashing, "echo starting; echo 'disk on fire' >&2; exit 3")
	for name, tc := range map[string]struct {
		source, assets string
		tools          map[string]string
		want           string
	}{
		"unknown source":       {source: "docker", want: `TRIMTAB_CLUSTER_SOURCE is "docker": want conda or go`},
		"empty assets":         {assets: t.TempDir(), want: "TRIMTAB_ASSETS: no executable etcd in "},
		"no tools":             {want: "micromamba, mamba and conda are not on PATH; go is not on PATH"},
		"forced beats assets":  {source: "go", assets: crashing, want: "plane: go is not on PATH"},
		"forced conda fails":   {source: "conda", tools: map[string]string{"mamba": "echo offline; exit 1"}, want: "mamba create: exit status 1: offline"},
		"conda installs less":  {source: "conda", tools: map[string]string{"conda": "true"}, want: "after installing with conda: no executable etcd"},
		"a process dies early": {assets: crashing, want: "etcd exited (exit status 3): starting | disk on fire"},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, tc.tools)
			temp := t.TempDir()
			t.Setenv("TMPDIR", temp)
			t.Setenv(sourceEnv, tc.source)
			t.Setenv(assetsEnv, tc.assets)
			_, err := Start(t.Context(), Options{})
			if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want one line with %q", err, tc.want)
			}
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestFailedCondaFallsBackToGo(t *testing.T) {
	cache := isolate(t, map[string]string{
		"micromamba": "echo offline; exit 1",
		"go": `[ "$GOFLAGS $GOWORK" = "-mod=readonly off" ] && [ -s go.sum ] || exit 1
while [ $# -gt 0 ] && [ "$1" != -o ]; do shift; done
[ $# = 0 ] || { /bin/mkdir "${2%/*}"; /bin/cp "$0" "$2"; }`,
	})
	t.Setenv("GOFLAGS", "-mod=vendor")
	var progress strings.Builder
	got, err := findBinaries(t.Context(), Options{Progress: &progress})
	if want := filepath.Join(goSource.dir(cache), "bin"); got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	if want := "conda failed, so trying go: micromamba create: exit status 1: offline"; !strings.Contains(progress.String(), want) {
		t.Errorf("progress = %q, want %q in it", progress.String(), want)
	}
}

func TestCachedSourcesComeInOrder(t *testing.T) {
	cache := isolate(t, nil)
	for _, step := range []struct {
		cached source
		forced string
	}{{goSource, ""}, {condaSource, ""}, {goSource, "go"}} {
		want := filepath.Join(step.cached.dir(cache), "bin")
		writeBinaries(t, want, "")
		t.Setenv(sourceEnv, step.forced)
		if got, err := findBinaries(t.Context(), Options{Progress: io.Discard}); got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestRacersInstallOnce(t *testing.T) {
	cache := t.TempDir()
	var installs atomic.Int32
	s := source{name: "fake"}
	s.install = func(_ context.Context, dir string, _ io.Writer) error {
		installs.Add(1)
		if exists(dir) || exists(s.dir(cache)) {
			return errors.New("leftovers were not cleared")
		}
		writeBinaries(t, filepath.Join(dir, "bin"), "")
		return nil
	}
	writeFile(t, filepath.Join(s.dir(cache), "bin", etcdName), "damaged")
	writeFile(t, filepath.Join(s.dir(cache)+".partial", "half"), "")
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			bin, err := firstOf(t.Context(), []source{s}, cache, io.Discard)
			if err := errors.Join(err, checkBinaries(bin, true)); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if got := installs.Load(); got != 1 {
		t.Errorf("installed %d times, want 1", got)
	}
}

func TestStampedVersionIsThePinnedOne(t *testing.T) {
	if want := "\tk8s.io/kubernetes " + goKubernetes + "\n"; !strings.Contains(goMod, want) {
		t.Errorf("controlplane/go.mod.txt does not require %q", want)
	}
}
