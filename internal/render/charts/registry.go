package charts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	registry "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	chartLayer  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxManifest = 1 << 20
	// maxManifests bounds the search of an image index.
	maxManifests = 32
)

// plainRegistry tells a registry on this machine that is given no authority, which is spoken to without TLS.
func (r remote) plainRegistry() bool {
	host := r.base.Hostname()
	return r.base.Scheme == "oci" && r.authority == "" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// pull gets a chart from an OCI registry.
func (r remote) pull(ctx context.Context, client *http.Client) ([]byte, error) {
	repository, err := registry.NewRepository(path.Join(r.base.Host, r.base.Path, r.chart))
	if err != nil || repository.Reference.Reference != "" || repository.Reference.Registry != r.base.Host {
		return nil, invalid("repository and chart do not make the name of an OCI repository")
	}
	repository.PlainHTTP, repository.MaxMetadataBytes = r.plainRegistry(), maxManifest
	repository.Client = &auth.Client{
		Client: client, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(r.base.Host, auth.Credential{Username: r.username, Password: r.password}),
	}
	// A tag cannot hold a plus sign, so Helm writes an underscore.
	reference := cmp.Or(r.digest, strings.ReplaceAll(r.version, "+", "_"))
	archive, err := pullLayer(ctx, repository, reference)
	if err == nil {
		return archive, nil
	}
	what := r.chart + " " + reference
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return nil, refusal(response.URL.Host, what, response.StatusCode)
	}
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return nil, refusal(r.base.Host, what, http.StatusNotFound)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return nil, refusal(r.base.Host, what, http.StatusUnauthorized)
	case errors.Is(err, content.ErrMismatchedDigest), errors.Is(err, content.ErrTrailingData), strings.Contains(err.Error(), "digest mismatch"):
		return nil, invalid("what %s sent for %s does not match its digest", r.base.Host, what)
	}
	return nil, r.own(err)
}

// pullLayer returns the chart of a manifest, or of the first of an index's manifests that has one.
func pullLayer(ctx context.Context, repository *registry.Repository, reference string) ([]byte, error) {
	queue := []string{reference}
	for i := 0; i < min(len(queue), maxManifests); i++ {
		m, err := pullManifest(ctx, repository, queue[i])
		if err != nil {
			return nil, err
		}
		for _, layer := range m.Layers {
			// Helm wrote the second type before 3.7.
			if layer.MediaType != chartLayer && layer.MediaType != "application/tar+gzip" {
				continue
			}
			if layer.Size > maxArchive {
				return nil, invalid("the archive is larger than %d MiB", maxArchive>>20)
			}
			return content.FetchAll(ctx, repository.Blobs(), layer)
		}
		for _, child := range m.Manifests {
			queue = append(queue, child.Digest.String())
		}
	}
	return nil, invalid("%s is not a Helm chart: it has no layer of type %s", reference, chartLayer)
}

// manifest is an image manifest or an image index.
type manifest struct{ Layers, Manifests []ocispec.Descriptor }

func pullManifest(ctx context.Context, repository *registry.Repository, reference string) (m manifest, err error) {
	descriptor, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return m, err
	}
	defer func() { _ = body.Close() }()
	if descriptor.Size > maxManifest {
		return m, invalid("its manifest is larger than %d MiB", maxManifest>>20)
	}
	data, err := content.ReadAll(body, descriptor)
	if err != nil {
		return m, err
	}
	if strings.HasPrefix(reference, "sha256:") {
		if err := verify(data, reference, "the definition"); err != nil {
			return m, err
		}
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, err
	}
	for _, child := range slices.Concat(m.Layers, m.Manifests) {
		if child.Digest.Validate() != nil {
			return m, invalid("its manifest has a malformed digest")
		}
	}
	return m, nil
}
