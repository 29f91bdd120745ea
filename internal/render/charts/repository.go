package charts

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// download gets a chart from an HTTP repository.
func (r remote) download(ctx context.Context, client *http.Client) ([]byte, error) {
	get := func(address, what string, most int, read func(io.Reader) error) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return r.own(err)
		}
		if most == maxArchive {
			// Some servers call a .tgz gzip-encoded, and the transport would then unpack it.
			request.Header.Set("Accept-Encoding", "identity")
		}
		response, err := client.Do(request)
		if err != nil {
			return r.own(err)
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return refusal(request.URL.Host, what, response.StatusCode)
		}
		if err := read(&limited{Reader: response.Body, what: what, most: most}); err != nil {
			return r.own(err)
		}
		return nil
	}

	index := r.base.JoinPath("index.yaml")
	var found *release
	err := get(index.String(), "index.yaml", maxIndex, func(body io.Reader) (err error) {
		found, err = r.search(body)
		return err
	})
	if err != nil {
		return nil, err
	}
	if found == nil {
		// It may yet be published.
		return nil, failure{fmt.Sprintf("the index.yaml of %s does not list %s %s", r.base.Host, r.chart, strings.TrimSpace(r.version+" "+r.digest))}
	}
	if len(found.URLs) == 0 {
		return nil, invalid("index.yaml gives no URL for it")
	}
	address, err := index.Parse(found.URLs[0])
	if err != nil {
		return nil, invalid("index.yaml gives a malformed URL for it")
	}
	if address.Scheme == "oci" {
		return nil, invalid("index.yaml says that it is in the OCI registry %s: make that the definition's repository", address.Host)
	}
	if address.RawQuery == "" && r.isOwn(address) {
		address.RawQuery = r.base.RawQuery
	}
	var archive []byte
	err = get(address.String(), "the archive", maxArchive, func(body io.Reader) (err error) {
		archive, err = io.ReadAll(body)
		return err
	})
	if err == nil {
		err = verify(archive, r.digest, "the definition")
	}
	if err == nil {
		err = verify(archive, found.Digest, "index.yaml")
	}
	if err != nil {
		return nil, err
	}
	return archive, nil
}
