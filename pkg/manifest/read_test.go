package manifest

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestRead(t *testing.T) {
	t.Chdir(t.TempDir())
	pod, junk := &fstest.MapFile{Data: []byte(head)}, &fstest.MapFile{Data: []byte("junk")}
	if err := os.CopyFS(".", fstest.MapFS{
		"d/b.YML": pod, "d/a.yaml": pod, "d/in/c.json": pod, "d/README.md": junk, "d/._a.yaml": junk,
		"bare": pod, "bad.yaml": junk, "outer/in/a.yaml": pod,
	}); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		paths, files, err string
		recursive         bool
	}{
		{paths: "bare - d ./d/a.yaml -", files: "bare <stdin> d/a.yaml d/b.YML"},
		{paths: "d", recursive: true, files: "d/a.yaml d/b.YML d/in/c.json"},
		{paths: "gone bad.yaml bare", files: "bare", err: "gone: no such file or directory\nbad.yaml:1: expected a map of fields, found text"},
		{paths: "outer", err: "outer: the folder has no .yaml, .yml or .json file; -R also reads the folders inside it"},
	} {
		documents, err := Reader{Stdin: strings.NewReader(head), Recursive: tc.recursive}.Read(strings.Fields(tc.paths)...)
		var files []string
		for _, d := range documents {
			files = append(files, filepath.ToSlash(d.File))
		}
		got := []string{strings.Join(files, " "), strings.TrimPrefix(fmt.Sprint(err), "<nil>")}
		if diff := cmp.Diff([]string{tc.files, tc.err}, got); diff != "" {
			t.Errorf("Read(%s) (-want +got):\n%s", tc.paths, diff)
		}
	}
}

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := (Reader{Stdin: rand.Reader}).Read("-"); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("got %v, want the size limit", err)
	}
}

func TestReadPlain(t *testing.T) {
	documents, err := Reader{Stdin: strings.NewReader("---\n---\nmode: report\n")}.ReadPlain("-")
	if err != nil || len(documents) != 1 || documents[0].Object["mode"] != "report" || documents[0].LineOf("mode") != 3 {
		t.Errorf("got %+v, %v; want mode on line 3", documents, err)
	}
}
