package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// kubectlReading splits and converts YAML with the libraries that kubectl uses.
func kubectlReading(data []byte) ([]map[string]any, error) {
	var objects []map[string]any
	reader := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var object map[string]any
		if err = errors.Join(err, kyaml.Unmarshal(document, &object)); err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

func TestCorpusReadsAsKubectlDoes(t *testing.T) {
	corpus := os.Getenv("TRIMTAB_CORPUS")
	if corpus == "" {
		t.Skip("TRIMTAB_CORPUS is not set")
	}
	files := 0
	err := filepath.WalkDir(corpus+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); err != nil || (ext != ".yaml" && ext != ".yml") {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files++
		want, wantErr := kubectlReading(data)
		documents, gotErr := ParsePlain(path, data)
		var got []map[string]any
		for _, d := range documents {
			got = append(got, d.Object)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: kubectl's error %v, ours %v (-want +got):\n%s", path, wantErr, gotErr, diff)
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("%d files, error %v", files, err)
	}
	t.Logf("compared %d files", files)
}
