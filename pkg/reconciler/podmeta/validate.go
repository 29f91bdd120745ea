package podmeta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// PolicyWebhook rejects an invalid config-podmeta. The API server sends it no other ConfigMap, and it fails open, so
// the policy can be edited while it is down.
var PolicyWebhook = admission.Define("podmeta-policy", buildPolicyWebhook)

func buildPolicyWebhook(ctx context.Context) (*admission.Handler, error) {
	return admission.Validate(validatePolicy, admission.FailOpen(), admission.Timeout(admissionTimeout),
		admission.NamespaceSelector(metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: watch.SystemNamespace(ctx)}}),
		admission.MatchCondition(fmt.Sprintf("object.metadata.name == %q", podmeta.ConfigMapName)))
}

func validatePolicy(ctx context.Context, config *corev1.ConfigMap) error {
	if config.Name != podmeta.ConfigMapName || config.Namespace != watch.SystemNamespace(ctx) {
		return nil
	}
	_, err := podmeta.Parse(config.Data, config.Namespace)
	if len(config.BinaryData) > 0 {
		err = errors.Join(err, errors.New("binaryData is not read; put the keys under data, as UTF-8"))
	}
	if err == nil {
		return nil
	}
	causes := strings.ReplaceAll(err.Error(), "\n", "; ")
	// One that got in must not trap its labels and finalizers.
	if old, ok := admission.Old(ctx, config); ok && maps.Equal(old.Data, config.Data) && len(old.BinaryData) == len(config.BinaryData) {
		admission.Warnf(ctx, "the policy is invalid: %s", causes)
		return nil
	}
	return admission.Denyf("%s", causes)
}
