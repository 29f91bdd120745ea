package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	savedHeader   = "# Saved by trimtab uninstall. Restore it with: kubectl apply --server-side -f FILE\n"
	savedIdentity = "# Installation: "
)

// restoreOrder has what is used before its users. A Placement follows its members, so that it starts from their clusters.
var restoreOrder = []string{
	"ComponentDefinition", "TraitDefinition", "Target", "ApplicationDeployment", "Application", "ApplicationBinding", "RemoteResource", "Placement",
}

// savedMode lets only the owner read the file, since properties and manifests can hold credentials.
const savedMode = 0o600

type savedKey struct{ kind, namespace, name string }

// savedObjects is the file of --save. It only grows, since after an interruption it holds objects that have already gone.
type savedObjects struct {
	path     string
	identity []string
	objects  map[savedKey]*unstructured.Unstructured
}

// openSavedObjects writes nothing. It refuses any file but one from an earlier attempt on the same installation.
func openSavedObjects(path string, identity []string) (*savedObjects, error) {
	s := &savedObjects{path: path, identity: identity, objects: map[savedKey]*unstructured.Unstructured{}}
	err := s.read()
	if err == nil {
		// Closed before any write, it leaves no file.
		var probe io.WriteCloser
		if probe, err = atomicwriter.New(path, savedMode); err == nil {
			err = probe.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save in %s: %w; name another file with --save", path, withoutPath(err))
	}
	return s, nil
}

func withoutPath(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	return err
}

func (s *savedObjects) read() error {
	switch info, err := os.Lstat(s.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() == 0:
		return nil
	}
	content, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	// Only this line is relied on, so that another release may word the header differently, and an editor may touch it.
	_, rest, ours := bytes.Cut(content, []byte("\n"+savedIdentity))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	if !ours || !slices.ContainsFunc(strings.Fields(string(line)), func(uid string) bool { return slices.Contains(s.identity, uid) }) {
		return errors.New("it exists, and is not from an attempt to uninstall this installation")
	}
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		obj := &unstructured.Unstructured{}
		if err == nil {
			err = yaml.Unmarshal(document, &obj.Object)
		}
		if err != nil {
			return err
		}
		s.put(obj)
	}
}

func (s *savedObjects) put(obj *unstructured.Unstructured) (changed bool) {
	key := savedKey{obj.GetKind(), obj.GetNamespace(), obj.GetName()}
	if changed = key.kind != "" && !reflect.DeepEqual(s.objects[key], obj); changed {
		s.objects[key] = obj
	}
	return changed
}

// add returns once the objects are on disk.
func (s *savedObjects) add(objs []*unstructured.Unstructured) error {
	changed := false
	for _, obj := range objs {
		changed = s.put(obj) || changed
	}
	if !changed {
		return nil
	}
	var documents []any
	for _, key := range slices.SortedFunc(maps.Keys(s.objects), func(a, b savedKey) int {
		return cmp.Or(slices.Index(restoreOrder, a.kind)-slices.Index(restoreOrder, b.kind), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}) {
		documents = append(documents, s.objects[key].Object)
	}
	content := bytes.NewBufferString(savedHeader + savedIdentity + strings.Join(s.identity, " ") + "\n")
	err := (&outputFlag{format: formatYAML}).write(content, documents...)
	if err == nil {
		err = atomicwriter.WriteFile(s.path, content.Bytes(), savedMode)
	}
	if err != nil {
		return fmt.Errorf("cannot save in %s: %w", s.path, err)
	}
	return nil
}
