package targets

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/message"
)

const maxProbeReply = 64 << 10

// Whatever answers at the address may be no API server, so its words reach the status only in these forms.
var (
	versionText = regexp.MustCompile(`^v\d{1,3}\.\d{1,3}\.\d{1,3}([-+][\w.+-]{1,48})?$`)
	uidText     = regexp.MustCompile(`^[\w-]{1,64}$`)
)

// probe reads the kube-system namespace, which takes working credentials and storage, and then the version.
func (l *link) probe(ctx context.Context) (Sighting, *Unavailable) {
	seen := Sighting{Server: strings.TrimSuffix(l.server.String(), "/")}
	if problem := l.forbidden(ctx); problem != nil {
		return seen, problem
	}
	var namespace metav1.PartialObjectMetadata
	refusal, problem := l.ask(ctx, "api/v1/namespaces/"+metav1.NamespaceSystem, &namespace)
	switch {
	case refusal.Code == http.StatusUnauthorized, refusal.Code == http.StatusForbidden && strings.Contains(refusal.Message, `"system:anonymous"`):
		return seen, unavailable("Unauthorized", "%s does not accept the credentials: put new ones in the Secret", seen.Server)
	case refusal.Code == http.StatusForbidden, refusal.Code == http.StatusNotFound:
	case problem != nil:
		return seen, problem
	case uidText.MatchString(string(namespace.UID)):
		seen.ID = string(namespace.UID)
	}
	var version struct {
		GitVersion string `json:"gitVersion"`
	}
	if _, problem := l.ask(ctx, "version", &version); problem != nil {
		return seen, problem
	}
	if !versionText.MatchString(version.GitVersion) {
		return seen, l.notKubernetes()
	}
	seen.Version = version.GitVersion
	return seen, nil
}

func (l *link) forbidden(ctx context.Context) *Unavailable {
	if err := l.hosts(ctx).CheckURL(l.server); err != nil {
		return unavailable(reasonHostNotAllowed, "the host %v", err)
	}
	return l.refuseAddress(ctx, settings.HostPort(l.server))
}

func (l *link) notKubernetes() *Unavailable {
	return unavailable("NotKubernetes", "%s does not answer as a Kubernetes API server does", l.server)
}

// ask decodes a reply. The Status is zero unless the server refused with one.
func (l *link) ask(ctx context.Context, path string, into any) (metav1.Status, *Unavailable) {
	code, body, err := l.get(ctx, path)
	if refused := asUnavailable(err); refused != nil {
		return metav1.Status{}, refused
	}
	if err != nil {
		return metav1.Status{}, unavailable("Unreachable", "%s: %s", l.server, describe(err))
	}
	if code == http.StatusOK {
		if json.Unmarshal(body, into) != nil {
			return metav1.Status{}, l.notKubernetes()
		}
		return metav1.Status{}, nil
	}
	problem := unavailable("Unhealthy", "%s answered %d %s", l.server, code, http.StatusText(code))
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		return metav1.Status{}, problem
	}
	problem.Message += ": " + Brief(status.Message)
	return status, problem
}

func (l *link) get(ctx context.Context, path string) (code int, body []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(l.server.String(), "/")+"/"+path, nil)
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", rest.DefaultKubernetesUserAgent())
	resp, err := l.send(req)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxProbeReply))
	return resp.StatusCode, body, err
}

// Brief cuts a message to a length that a status can hold for each of many clusters.
func Brief(text string) string {
	return message.Truncate(strings.ReplaceAll(text, "\n", "; "), 1024)
}
