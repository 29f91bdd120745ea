package charts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path"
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

func pullLayer(ctx context.Context, repository *registry.Repository, reference string) ([]byte, error) {
	descriptor, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	if descriptor.Size > maxManifest {
		return nil, invalid("its manifest is larger than %d MiB", maxManifest>>20)
	}
	data, err := content.ReadAll(body, descriptor)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(reference, "sha256:") {
		if err := verify(data, reference, "the definition"); err != nil {
			return nil, err
		}
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		// Helm wrote the second type before 3.7.
		if layer.MediaType != chartLayer && layer.MediaType != "application/tar+gzip" {
			continue
		}
		if layer.Size > maxArchive {
			return nil, invalid("the archive is larger than %d MiB", maxArchive>>20)
		}
		if layer.Digest.Validate() != nil {
			return nil, invalid("its manifest has a malformed digest")
		}
		return content.FetchAll(ctx, repository.Blobs(), layer)
	}
	return nil, invalid("%s is not a Helm chart: it has no layer of type %s", reference, chartLayer)
}
