package release

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

// objects reads every manifest that the pattern matches.
func objects(t *testing.T, pattern string) (all []unstructured.Unstructured) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(read(t, path))); ; {
			var obj unstructured.Unstructured
			if err := decoder.Decode(&obj.Object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			if obj.Object != nil {
				all = append(all, obj)
			}
		}
	}
	return all
}

func TestRelease(t *testing.T) {
	r := newRepository(t)
	const name = "trimtab_v0.1.0-rc.1_" + runtime.GOOS + "_" + runtime.GOARCH
	commit := r.commit()
	r.expect("hack/release.sh v0.1.0-rc.1 "+platform, 0, "no image was built")
	r.expect("cd dist/v0.1.0-rc.1 && $(command -v sha256sum || echo shasum -a 256) -c checksums.txt", 0,
		name+".tar.gz: OK", "\ncrds.yaml: OK", "release.yaml: OK", "app-k8s-io-crd.yaml: OK")

	r.expect("mkdir bin && cd bin && tar -xzf ../dist/*/*.tar.gz && cd "+name+" && ./trimtab && ls -d * third_party/*", 0,
		"v0.1.0-rc.1 (commit "+commit[:12], "LICENSE", "third_party/modules.txt", "crds.yaml", "release.yaml")
	for file, sources := range map[string]string{"crds.yaml": "config/300-crd-*.yaml", "release.yaml": "config/*.yaml"} {
		if diff := cmp.Diff(objects(t, r.path(sources)), objects(t, r.path("bin/"+name+"/"+file))); diff != "" {
			t.Errorf("%s differs from %s (-want +got):\n%s", file, sources, diff)
		}
	}

	sums := read(t, r.path("dist/v0.1.0-rc.1/checksums.txt"))
	r.expect("git clone -q . bin/elsewhere && bin/elsewhere/hack/release.sh v0.1.0-rc.1 "+platform, 0)
	if diff := cmp.Diff(sums, read(t, r.path("bin/elsewhere/dist/v0.1.0-rc.1/checksums.txt"))); diff != "" {
		t.Errorf("another clone gives other bytes (-first +second):\n%s", diff)
	}

	r.write("cmd/trimtab/main.go", "package main\n\nfunc main() { missing() }\n")
	r.commit()
	r.expect("hack/release.sh v0.1.0-rc.1 "+platform, 1, "undefined: missing")
	if got := read(t, r.path("dist/v0.1.0-rc.1/checksums.txt")); got != sums {
		t.Errorf("a failed build changed the checksums to:\n%s", got)
	}
}

func TestReleaseRefuses(t *testing.T) {
	r := newRepository(t)
	r.expect("hack/release.sh", 2, "usage:")
	for _, version := range []string{"0.1.0", "v0.1", "v2.0.0", "v0.01.0", "v0.1.0+build", "v0.1.0-01", "v0.1.0/../.."} {
		r.expect("hack/release.sh "+version, 2, "'"+version+"' is not a version")
	}
	r.expect("hack/release.sh v0.1.0 windows/amd64", 2, "'windows/amd64' is not one of")
	r.expect("touch stray && hack/release.sh v0.1.0", 2, "commit or remove", "stray")
	r.must("git", "tag", "v0.1.0")
	r.commit()
	r.expect("hack/release.sh v0.1.0", 2, "the tag v0.1.0 is on")
	if _, err := os.Stat(r.path("dist")); err == nil {
		t.Error("a refused release made dist/")
	}
}
