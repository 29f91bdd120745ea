package reconcilertest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

// Objects are Go values of any kind, and the results of [YAML], [Files], [FS], [Setting], [In] and [Exactly]. They are
// never changed. A namespaced object that names no namespace is in "default".
type Objects = []runtime.Object

// YAML stands for the objects of a YAML or JSON stream. Tabs that indent every line are ignored.
func YAML(text string) runtime.Object {
	return objects.Bundle(func(objects.Loader) ([]objects.Document, error) {
		return objects.Parse("the YAML", []byte(dedent(text)))
	})
}

// Files stands for the objects in the files that match each pattern, as for [filepath.Glob].
func Files(patterns ...string) runtime.Object { return files(filepath.Glob, os.ReadFile, patterns) }

// FS is [Files] for a file system, such as an embedded one.
func FS(fsys fs.FS, patterns ...string) runtime.Object {
	return files(
		func(pattern string) ([]string, error) { return fs.Glob(fsys, pattern) },
		func(name string) ([]byte, error) { return fs.ReadFile(fsys, name) }, patterns)
}

// Setting stands for a ConfigMap in the system namespace.
func Setting(name string, data map[string]string) runtime.Object {
	return objects.Bundle(func(l objects.Loader) ([]objects.Document, error) {
		return l.Load(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: name}, Data: data})
	})
}

// In stands for objects in another cluster, which a controller reaches with [Kubeconfig].
func In(cluster string, given ...runtime.Object) runtime.Object {
	return marked(given, func(d *objects.Document) { d.Cluster = cluster })
}

// Exactly stands for wanted objects that must have no further field, defaults included. UIDs, versions, times and
// managedFields are masked.
func Exactly(given ...runtime.Object) runtime.Object {
	return marked(given, func(d *objects.Document) { d.Exact = true })
}

func marked(given Objects, mark func(*objects.Document)) objects.Bundle {
	return func(l objects.Loader) ([]objects.Document, error) {
		docs, err := l.Load(given...)
		for i := range docs {
			mark(&docs[i])
		}
		return docs, err
	}
}

func files(glob func(string) ([]string, error), read func(string) ([]byte, error), patterns []string) objects.Bundle {
	return func(objects.Loader) (docs []objects.Document, _ error) {
		for _, pattern := range patterns {
			names, err := glob(pattern)
			if err != nil || len(names) == 0 {
				return nil, errors.Join(fmt.Errorf("no file matches %q", pattern), err)
			}
			for _, name := range names {
				data, err := read(name)
				if err != nil {
					return nil, err
				}
				more, err := objects.Parse(name, data)
				if err != nil {
					return nil, err
				}
				docs = append(docs, more...)
			}
		}
		return docs, nil
	}
}

// dedent removes the tabs with which gofmt's users indent a raw string.
func dedent(text string) string {
	lines := strings.Split(text, "\n")
	margin := ""
	for _, line := range lines {
		if strings.TrimSpace(line) != "" {
			margin = line[:len(line)-len(strings.TrimLeft(line, "\t"))]
			break
		}
	}
	for i, line := range lines {
		if lines[i] = strings.TrimPrefix(line, margin); strings.Trim(line, "\t") == "" {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}
