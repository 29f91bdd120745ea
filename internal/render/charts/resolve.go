package charts

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
)

// sources are where a definition's references lead. An absent object is nil.
type sources struct {
	hosts     settings.Allowed
	configMap func(name string) (*corev1.ConfigMap, error)
	secret    func(name string) (*corev1.Secret, error)
	remote    func(remote) ([]byte, error)
}

func resolve(d render.Definition, from sources) (archive []byte, err error) {
	switch h := d.Helm; {
	case h.Version == "" && h.Digest == "":
		err = invalid("pin it with version or digest")
	case h.Version != "" && !exact(h.Version):
		err = invalid("%q is not an exact version, such as 1.2.3", h.Version)
	case h.ConfigMap != nil:
		archive, err = fromConfigMap(d, from)
	default:
		archive, err = fromRemote(d, from)
	}
	if archive, err = pinned(d, from, archive, err); err != nil {
		return nil, about(d, err)
	}
	return archive, nil
}

func exact(version string) bool {
	_, err := semver.NewVersion(version)
	return err == nil
}

func fromConfigMap(d render.Definition, from sources) ([]byte, error) {
	reference := d.Helm.ConfigMap
	name := d.Namespace + "/" + reference.Name
	configMap, err := from.configMap(reference.Name)
	if err != nil {
		return nil, err
	}
	if configMap == nil {
		return nil, invalid("the ConfigMap %s does not exist", name)
	}
	key, keys := reference.Key, slices.Sorted(maps.Keys(configMap.BinaryData))
	if key == "" && len(keys) == 1 {
		key = keys[0]
	}
	archive, ok := configMap.BinaryData[key]
	switch {
	case len(keys) == 0:
		return nil, invalid(`the ConfigMap %s has no binaryData: make it with "kubectl create configmap %s --from-file=CHART.tgz"`, name, reference.Name)
	case !ok:
		return nil, invalid("set configMap.key to one of the binaryData keys of the ConfigMap %s: %s", name, strings.Join(keys, ", "))
	}
	return archive, verify(archive, d.Helm.Digest, "the definition")
}

func fromRemote(d render.Definition, from sources) ([]byte, error) {
	h := d.Helm
	base, err := url.Parse(h.Repository)
	switch {
	case err != nil || base.Hostname() == "" || !slices.Contains([]string{"http", "https", "oci"}, base.Scheme):
		return nil, invalid("repository is not an http, https or oci URL")
	case base.User != nil:
		return nil, invalid("repository has credentials in its URL: move them to a Secret, and name that in secretRef")
	case h.Chart == "":
		return nil, invalid("name the chart in the repository")
	}
	if err := from.hosts.CheckURL(base); err != nil {
		return nil, invalid("the host %v", err)
	}
	if base.Scheme == "oci" && (base.Host == "docker.io" || base.Host == "index.docker.io") {
		// Docker Hub serves under another name, which whoever allows the first means too.
		base.Host = "registry-1.docker.io"
		from.hosts.Patterns = append(slices.Clone(from.hosts.Patterns), base.Host, "auth.docker.io")
	}
	r := remote{base: base, chart: h.Chart, version: h.Version, digest: h.Digest, hosts: from.hosts}
	if h.SecretRef != nil {
		name := d.Namespace + "/" + h.SecretRef.Name
		secret, err := from.secret(h.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		if secret == nil {
			return nil, invalid("the Secret %s does not exist", name)
		}
		// A file's last line ending is no part of a password. Only a Secret read from a file has stringData.
		value := func(key string) string {
			if text, ok := secret.StringData[key]; ok {
				return strings.TrimRight(text, "\r\n")
			}
			return string(bytes.TrimRight(secret.Data[key], "\r\n"))
		}
		r.username, r.password, r.authority = value("username"), value("password"), value("ca.crt")
		if r.password+r.authority == "" {
			return nil, invalid("the Secret %s has neither username and password nor ca.crt", name)
		}
	}
	return from.remote(r)
}

// verify holds data to a digest, if there is one.
func verify(data []byte, digest, whose string) error {
	if digest == "" {
		return nil
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); !sameDigest(got, digest) {
		return invalid("its digest is sha256:%s, which is not the one in %s", got, whose)
	}
	return nil
}

func sameDigest(a, b string) bool {
	return strings.EqualFold(strings.TrimPrefix(a, "sha256:"), strings.TrimPrefix(b, "sha256:"))
}
