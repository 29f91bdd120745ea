package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveBase serves a base image on loopback, and returns its name. It has the user of ko's default base, and no file.
func serveBase(t *testing.T) string {
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"User": "65532"}, "rootfs": {"type": "layers"}}`, runtime.GOARCH)
	manifest := ocispec.Manifest{MediaType: ocispec.MediaTypeImageManifest, Config: content.NewDescriptorFromBytes(ocispec.MediaTypeImageConfig, config)}
	manifest.SchemaVersion = 2
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path.Dir(r.URL.Path) {
		case "/v2/base/manifests":
			w.Header().Set("Content-Type", manifest.MediaType)
			_ = json.NewEncoder(w).Encode(manifest) // ko reports a failure.
		case "/v2/base/blobs":
			_, _ = w.Write(config)
		}
	}))
	t.Cleanup(registry.Close)
	return registry.Listener.Addr().String() + "/base"
}

// resolve has ko build the images of a repository's config/ into the OCI layout out, and write the manifests, which
// name them, to out.yaml.
func resolve(t *testing.T, repository, base, out string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(repository, "config", "*.yaml"))
	must(t, err)
	// ko saves the images of one call at the same time, and their writes to a layout's index can collide.
	var manifests []byte
	for _, file := range files {
		text := []byte(read(t, file))
		if bytes.Contains(text, []byte("ko://")) {
			text = resolveFile(t, repository, filepath.Join("config", filepath.Base(file)), base, out)
		}
		manifests = append(append(manifests, "\n---\n"...), text...)
	}
	must(t, os.WriteFile(out+".yaml", manifests, 0o600))
}

func resolveFile(t *testing.T, repository, file, base, out string) []byte {
	t.Helper()
	var log bytes.Buffer
	ko := exec.CommandContext(t.Context(), "ko", "resolve", "-f", file, "--push=false", "--oci-layout-path", out,
		"--sbom=none", "--platform", platform)
	ko.Dir, ko.Stderr = repository, &log
	ko.Env = append(os.Environ(), "KO_DEFAULTBASEIMAGE="+base, "KO_DOCKER_REPO="+path.Dir(base), "DOCKER_CONFIG="+t.TempDir(),
		"TRIMTAB_VERSION=v0.0.1", "TRIMTAB_COMMIT=0123456789abcdef")
	manifests, err := ko.Output()
	if err != nil {
		t.Fatalf("ko resolve in %s: %v\n%s", repository, err, &log)
	}
	t.Logf("ko took %.1f s of CPU in %s", (ko.ProcessState.UserTime() + ko.ProcessState.SystemTime()).Seconds(), repository)
	return manifests
}

// unpack extracts the image LAYOUT@DIGEST into a new folder.
func unpack(t *testing.T, image string) (root string, config ocispec.ImageConfig) {
	t.Helper()
	layout, digest, _ := strings.Cut(image, "@")
	blob := func(digest string) string {
		return filepath.Join(layout, ocispec.ImageBlobsDir, strings.Replace(digest, ":", "/", 1))
	}
	var manifest ocispec.Manifest
	must(t, json.Unmarshal([]byte(read(t, blob(digest))), &manifest))
	var described ocispec.Image
	must(t, json.Unmarshal([]byte(read(t, blob(manifest.Config.Digest.String()))), &described))
	root = t.TempDir()
	for _, layer := range manifest.Layers {
		// ko's folders are read-only, and mount points are yet to be made in them.
		tar := exec.CommandContext(t.Context(), "sh", "-c", `tar -xzf "$1" --no-same-owner -C "$2" && chmod -R u+w "$2"`, "unpack", blob(layer.Digest.String()), root)
		if output, err := tar.CombinedOutput(); err != nil {
			t.Fatalf("unpacking %s: %v\n%s", image, err, output)
		}
	}
	return root, described.Config
}
