package scaffold

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// defaultWebhookPort is where sharedmain listens in a pod, without --webhook-address.
const defaultWebhookPort = 8443

var (
	processInMain = regexp.MustCompile(`(?:\.Main\(|Process\{\s*Name:)\s*"([a-z0-9-]+)"`)
	portInArgs    = regexp.MustCompile(`-webhook-address[= ](?:[^ ]*:)?([0-9]+)`)
)

// deployment is how the repository's process runs, which its webhooks' Service and permissions must match.
type deployment struct {
	Process     string
	PodLabels   map[string]string
	WebhookPort int
}

// planAdmission plans a kind's admission handlers.
func (r *repository) planAdmission(p *plan) error {
	folders := []string{admissionTemplates}
	if !r.has("config/401-admission.yaml") {
		folders = append(folders, registrationTemplates)
	}
	p.definitions = append(p.definitions, "Admission")
	return cmp.Or(r.planServing(p), p.create(folders...))
}

// planServing plans what the process needs for its first webhook of any sort.
func (r *repository) planServing(p *plan) error {
	p.deployment = deployment{Process: r.namespace, PodLabels: map[string]string{"app.kubernetes.io/name": r.namespace}, WebhookPort: defaultWebhookPort}
	if name := processInMain.FindSubmatch(r.main); name != nil {
		p.Process = string(name[1])
	}
	for _, obj := range r.config {
		var d appsv1.Deployment
		if obj.GetKind() != "Deployment" || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &d) != nil ||
			d.Spec.Template.Spec.ServiceAccountName != r.account || d.Spec.Selector == nil {
			continue
		}
		p.PodLabels = d.Spec.Selector.MatchLabels
		for _, container := range d.Spec.Template.Spec.Containers {
			if port := portInArgs.FindStringSubmatch(fmt.Sprint(container.Args)); port != nil {
				p.WebhookPort, _ = strconv.Atoi(port[1]) // The API server refuses one that is out of range.
			}
		}
	}
	if r.has("config/400-webhook.yaml") {
		return nil
	}
	return p.create(servingTemplates)
}

// readExample finds the object that the new tests use. The user keeps it valid, whatever has become of the type.
func (r *repository) readExample(p *plan) error {
	name := "examples/" + p.Singular() + ".yaml"
	documents, err := manifest.Reader{}.Read(r.path(name))
	if err != nil {
		return fmt.Errorf("the new tests need a valid %s in %s: %w", p.Kind, name, err)
	}
	for _, document := range documents {
		if obj := document.Unstructured(); obj.GetKind() == p.Kind {
			if p.Example.Name = obj.GetName(); !p.ClusterScoped {
				p.Example.Namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
			}
			return nil
		}
	}
	return fmt.Errorf("the new tests need a valid %s in %s, which has none", p.Kind, name)
}
