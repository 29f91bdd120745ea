package charts

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

var (
	web        = charttest.Web()
	zeroDigest = "sha256:" + strings.Repeat("0", 64)
	login      = &v1alpha1.Reference{Name: "login"}
)

func secret(namespace string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "login"}, Data: data}
}

func password(text string) map[string][]byte {
	return map[string][]byte{"username": []byte("user"), "password": []byte(text)}
}

func private(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != "hunter2" {
			http.Error(w, "private words", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
}

func index(digest, url string) http.HandlerFunc {
	return text(fmt.Sprintf("entries: {web: [{version: 1.0.0, digest: %q, urls: [%q]}]}", digest, url))
}

func check(t *testing.T, got []byte, err error, want string, fault bool) {
	t.Helper()
	if want == "" {
		if err != nil || !bytes.Equal(got, web.Archive()) {
			t.Errorf("got %d bytes and %v, want the archive", len(got), err)
		}
		return
	}
	if err == nil || got != nil || !strings.Contains(err.Error(), want) || isFault(err) != fault {
		t.Fatalf("got %#v, want %q and fault = %t", err, want, fault)
	}
	if strings.Contains(err.Error(), "private words") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%v quotes a reply or a password", err)
	}
}

func TestRemote(t *testing.T) {
	type routes = map[string]http.Handler
	redirect := func(to string) http.Handler { return http.RedirectHandler(to, http.StatusFound) }
	manifest := fmt.Sprintf(`{"layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, chartLayer, web.Digest(), len(web.Archive()))
	digestOf := func(s string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(s))) }
	manifestDigest, image := digestOf(manifest), `{"layers": []}`
	registry := func(realm string, blob http.Handler) routes {
		bearer := func(next http.Handler) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer granted" {
					w.Header().Set("Www-Authenticate", `Bearer realm="https://`+realm+`/token"`)
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
				if strings.Contains(r.URL.Path, "manifests") {
					w.Header().Set("Content-Length", fmt.Sprint(len(manifest)))
				}
				next.ServeHTTP(w, r)
			}
		}
		return routes{
			"/token": private(text(`{"token": "granted"}`)), "/v2/c/web/blobs/": bearer(blob), "/v2/c/web/manifests/1.0.0": bearer(text(manifest)),
			"/v2/c/web/manifests/" + manifestDigest: bearer(text(manifest)), "/v2/c/web/manifests/" + zeroDigest: bearer(text(manifest)),
		}
	}
	archive, repository := text(string(web.Archive())), http.StripPrefix("/c", charttest.Repository(web))
	stored := func(blob http.Handler) routes {
		r := registry("auth.test", redirect("https://cdn.test/blob"))
		r["/blob"] = blob
		return r
	}
	indexed := registry("repo.test", archive)
	for reference, body := range map[string]string{
		"2.0.0": fmt.Sprintf(`{"manifests": [{"digest": %q}, {"digest": %q}]}`, digestOf(image), manifestDigest), digestOf(image): image,
	} {
		indexed["/v2/c/web/manifests/"+reference] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			text(body)(w, r)
		})
	}
	challenge := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Www-Authenticate", `Bearer realm="https://cdn.test/token",scope="other"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	const oci = "oci://repo.test/c"
	for name, c := range map[string]struct {
		routes routes
		helm   v1alpha1.Helm
		want   string
		fault  bool
	}{
		"by version":       {routes: routes{"/c/": private(repository)}},
		"by digest":        {routes: routes{"/c/": repository}, helm: v1alpha1.Helm{Digest: web.Digest()}},
		"other version":    {routes: routes{"/c/": repository}, helm: v1alpha1.Helm{Version: "2.0.0"}, want: "does not list web 2.0.0"},
		"range":            {helm: v1alpha1.Helm{Version: "^1.0"}, want: "not an exact version", fault: true},
		"wrong pin":        {routes: routes{"/c/": repository}, helm: v1alpha1.Helm{Version: "1.0.0", Digest: zeroDigest}, want: "not the one in the definition", fault: true},
		"wrong index":      {routes: routes{"/c/index.yaml": index(zeroDigest, "a"), "/c/a": archive}, want: "not the one in index.yaml", fault: true},
		"listed host":      {routes: routes{"/c/index.yaml": index("", "https://cdn.test/a"), "cdn.test/a": archive}},
		"unlisted":         {helm: v1alpha1.Helm{Repository: "https://unlisted.test"}, want: "chart-hosts", fault: true},
		"unlisted URL":     {routes: routes{"/c/": index("", "https://unlisted.test/a")}, want: `"unlisted.test" is not allowed`, fault: true},
		"unlisted hop":     {routes: routes{"/c/": redirect("https://unlisted.test/")}, want: `"unlisted.test" is not allowed`, fault: true},
		"downgrade":        {routes: routes{"/c/": redirect("http://repo.test/")}, want: "not https", fault: true},
		"password in URL":  {helm: v1alpha1.Helm{Repository: "https://user:hunter2@repo.test"}, want: "secretRef", fault: true},
		"not an index":     {routes: routes{"/c/": text("private words")}, want: "not the index"},
		"large archive":    {routes: routes{"/c/index.yaml": index("", "a"), "/c/a": text(strings.Repeat("a", maxArchive+1))}, want: "larger than 4 MiB", fault: true},
		"registry":         {routes: registry("repo.test", archive), helm: v1alpha1.Helm{Repository: oci}},
		"manifest digest":  {routes: registry("repo.test", archive), helm: v1alpha1.Helm{Repository: oci, Digest: manifestDigest}},
		"wrong manifest":   {routes: registry("repo.test", archive), helm: v1alpha1.Helm{Repository: oci, Digest: zeroDigest}, want: "digest", fault: true},
		"wrong blob":       {routes: registry("repo.test", text(strings.Repeat("a", len(web.Archive())))), helm: v1alpha1.Helm{Repository: oci}, want: "digest", fault: true},
		"no such tag":      {routes: registry("repo.test", archive), helm: v1alpha1.Helm{Repository: oci, Version: "2.0.0"}, want: "404"},
		"image index":      {routes: indexed, helm: v1alpha1.Helm{Repository: oci, Version: "2.0.0"}},
		"Docker Hub":       {routes: registry("auth.docker.io", archive), helm: v1alpha1.Helm{Repository: "oci://docker.io/c"}},
		"unlisted realm":   {routes: registry("unlisted.test", archive), helm: v1alpha1.Helm{Repository: oci}, want: "is not allowed", fault: true},
		"realm of another": {routes: registry("auth.test", archive), helm: v1alpha1.Helm{Repository: oci}},
		"stored elsewhere": {routes: stored(archive), helm: v1alpha1.Helm{Repository: oci}},
		"storage's realm":  {routes: stored(challenge), helm: v1alpha1.Helm{Repository: oci}, want: "cdn.test answered 401"},
	} {
		t.Run(name, func(t *testing.T) {
			mux := http.NewServeMux()
			for pattern, handler := range c.routes {
				mux.Handle(pattern, handler)
			}
			ctx := WithTransport(t.Context(), charttest.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if host := r.URL.Host; host == "unlisted.test" || host == "cdn.test" && r.Header.Get("Authorization") != "" {
					t.Errorf("%s got a request, with the headers %v", host, r.Header)
				}
				mux.ServeHTTP(w, r)
			})})
			h := c.helm
			h.Chart, h.SecretRef = "web", login
			if h.Repository == "" {
				h.Repository = "https://repo.test/c"
			}
			if h.Version+h.Digest == "" {
				h.Version = "1.0.0"
			}
			local := Local{Hosts: settings.Allowed{Key: "chart-hosts", Patterns: []string{"repo.test", "auth.test", "cdn.test", "docker.io"}}, Secrets: []*corev1.Secret{secret("", password("hunter2\n"))}}
			got, err := local.Get(ctx, render.Definition{Name: "web", Helm: &h})
			check(t, got, err, c.want, c.fault)
		})
	}
}

func TestPrivateAuthority(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		charttest.Repository(web).ServeHTTP(w, r)
	}))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	local := Local{Hosts: settings.Allowed{Patterns: []string{"127.0.0.1"}}, Secrets: []*corev1.Secret{secret("", map[string][]byte{"ca.crt": authority})}}
	d := render.Definition{Helm: &v1alpha1.Helm{Repository: server.URL, Chart: "web", Version: "1.0.0"}}
	got, err := local.Get(t.Context(), d)
	check(t, got, err, "ca.crt", false)
	if n := requests.Load(); n != 0 {
		t.Errorf("an untrusted server got %d requests", n)
	}
	d.Helm.SecretRef = login
	got, err = local.Get(t.Context(), d)
	check(t, got, err, "", false)
}

func TestLargeIndex(t *testing.T) {
	var block, compact strings.Builder
	block.WriteString("apiVersion: v1\nentries:\n")
	compact.WriteString(`{"apiVersion": "v1", "entries": {`)
	for _, chart := range []string{"before", "web", "web-after"} {
		fmt.Fprintf(&block, "  %s:\n", chart)
		fmt.Fprintf(&compact, "%q: [", chart)
		for i := range 2000 {
			fmt.Fprintf(&block, "  - notes: |\n      - web:\n\n      1.0.1999\n    urls:\n    - %s-%d\n    version: 1.0.%[2]d\n", chart, i)
			fmt.Fprintf(&compact, `{"notes": "as in version 1.0.1999", "urls": ["%s-%d"], "version": "1.0.%[2]d"},`, chart, i)
		}
		compact.WriteString("{}],")
	}
	compact.WriteString(`"last": []}}`)
	for layout, index := range map[string]string{
		"YAML": block.String(), "document": "# made by hand\n---\n" + block.String(), "JSON": compact.String(), "Windows": "\ufeff" + strings.ReplaceAll(block.String(), "\n", "\r\n"),
		"indented": strings.NewReplacer("\n  -", "\n    -", "\n    ", "\n      ").Replace(block.String()),
	} {
		for pin, want := range map[[2]string]string{
			{"web", "1.0.19"}: "web-19", {"web", "1.0.1999"}: "web-1999", {"web-after", "1.0.1999"}: "web-after-1999", {"web", "2.0.0"}: "", {"none", "1.0.1"}: "",
		} {
			found, err := remote{chart: pin[0], version: pin[1]}.search(strings.NewReader(index))
			got := ""
			if found != nil {
				got = found.URLs[0]
			}
			if err != nil || got != want {
				t.Errorf("%s, %v: got %q and %v, want %q", layout, pin, got, err, want)
			}
		}
	}
}
