package localcluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnotherProgramsDirectoryIsRefused(t *testing.T) {
	occupied, linked := t.TempDir(), t.TempDir()
	precious := filepath.Join(occupied, stateDirName, "etcd", "precious")
	writeFile(t, precious, "")
	if err := os.Symlink(t.TempDir(), filepath.Join(linked, stateDirName)); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{occupied: "was not made by", linked: "was not made by", precious: "not a directory"} {
		if _, err := Start(t.Context(), Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
	if !exists(precious) {
		t.Errorf("%s was removed", precious)
	}
}

func TestOnlyDeadTemporaryDirectoriesAreSwept(t *testing.T) {
	root := t.TempDir()
	t.Setenv("TMPDIR", root)
	open := func(parent string) *stateDir {
		t.Helper()
		d, err := openStateDir(parent)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = d.close() })
		return d
	}
	live, dead, chosen := open(""), open(""), open(filepath.Join(root, tempPrefix+"chosen"))
	for _, d := range []*stateDir{dead, chosen} {
		if err := d.lock.Unlock(); err != nil {
			t.Fatal(err)
		}
	}
	unrelated := filepath.Join(root, tempPrefix+"notes", "file")
	writeFile(t, unrelated, "")

	open("")
	for path, want := range map[string]bool{live.path: true, dead.path: false, chosen.path: true, unrelated: true} {
		if got := exists(path); got != want {
			t.Errorf("%s exists = %v, want %v", path, got, want)
		}
	}
}
