package webhook_test

import (
	"context"
	"fmt"

	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/webhook/configmaps"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative/webhook"
)

// The constructor is the one that the program gave to Knative's sharedmain.
func ExampleDefine() {
	validation := webhook.Define("config-validation", func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		return configmaps.NewAdmissionController(ctx, "config.webhook.example.com", "/config-validation",
			configmap.Constructors{logging.ConfigMapName(): logging.NewConfigFromConfigMap})
	})
	fmt.Println(validation.Name())
	// Output: config-validation
}
