// Package charttest builds chart archives and serves them, for tests.
package charttest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

// Chart is a chart's source.
type Chart struct {
	Name, Version string
	// Files are keyed by their path in the chart. Chart.yaml is added if it is absent.
	Files map[string]string
}

// Web returns the chart "web" 1.0.0: a Deployment and a Service that are named after the release, with the values image
// and replicas, and a schema.
func Web() Chart {
	return Chart{Name: "web", Version: "1.0.0", Files: map[string]string{
		"values.yaml":        "image: nginx:1.27\nreplicas: 1\n",
		"values.schema.json": `{"additionalProperties": false, "properties": {"image": {"type": "string"}, "replicas": {"type": "integer"}}}`,
		"templates/deployment.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {release: {{ .Release.Name }}}}
  template:
    metadata: {labels: {release: {{ .Release.Name }}}}
    spec: {containers: [{name: web, image: {{ quote .Values.image }}}]}
`,
		"templates/service.yaml": `apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {release: {{ .Release.Name }}}
  ports: [{port: 80}]
`,
	}}
}

// Archive packs the chart as "helm package" does. The same chart gives the same bytes.
func (c Chart) Archive() []byte {
	files := map[string]string{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", c.Name, c.Version)}
	maps.Copy(files, c.Files)
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	packed := tar.NewWriter(zipped)
	// Writes to memory do not fail.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = packed.WriteHeader(&tar.Header{Name: c.Name + "/" + name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = packed.Write([]byte(files[name]))
	}
	_ = packed.Close()
	_ = zipped.Close()
	return out.Bytes()
}

// Digest is the archive's, as a definition pins it.
func (c Chart) Digest() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(c.Archive())) }

// Repository answers for /index.yaml and for the charts' archives.
func Repository(charts ...Chart) http.Handler {
	files := map[string][]byte{}
	entries := map[string]string{}
	for _, c := range charts {
		file, archive := c.Name+"-"+c.Version+".tgz", c.Archive()
		files["/"+file] = archive
		entries[c.Name] += fmt.Sprintf("  - version: %q\n    digest: \"%x\"\n    urls: [%q]\n", c.Version, sha256.Sum256(archive), file)
	}
	index := []byte("apiVersion: v1\nentries:\n")
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		index = fmt.Appendf(index, "  %s:\n%s", name, entries[name])
	}
	files["/index.yaml"] = index
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if file, ok := files[r.URL.Path]; ok {
			_, _ = w.Write(file)
			return
		}
		http.NotFound(w, r)
	})
}

// Serve runs a [Repository] until the test ends, and returns its URL. The chart-hosts setting must allow 127.0.0.1.
func Serve(t testing.TB, charts ...Chart) string {
	server := httptest.NewServer(Repository(charts...))
	t.Cleanup(server.Close)
	return server.URL
}

// Transport answers every request from a handler with no socket, as a table needs for charts.WithTransport.
type Transport struct{ http.Handler }

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	t.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}
