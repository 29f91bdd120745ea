// Package bundle says what Trimtab's two processes run, for their own binaries, the command line and tests.
package bundle

import (
	"flag"

	"github.com/trimtab-dev/trimtab/internal/process/guard"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/application"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/binding"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/definition"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/placement"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/podmeta"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/rollout"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/sigapp"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/target"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/validation"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// Controller is the reconcilers.
func Controller() stack.Program {
	flags, sigApps := flag.NewFlagSet("", flag.ContinueOnError), &sigapp.Options{}
	sigApps.AddFlags(flags)
	return stack.Program{
		Process: sharedmain.Process{Name: "trimtab-controller", Namespace: stack.Namespace, Flags: flags},
		Definitions: []controller.Definition{
			application.Controller,
			binding.Controller,
			sigapp.Controller(sigApps),
			definition.ComponentController,
			definition.TraitController,
			podmeta.Controller,
			target.Controller,
			placement.Controller,
			remoteresource.Controller,
			rollout.Controller,
			guard.Controller,
		},
	}
}

// Webhook is the admission handlers. Its ports differ from the controller's, so that both can run on one machine.
func Webhook() stack.Program {
	return stack.Program{
		Process: sharedmain.Process{Name: "trimtab-webhook", Namespace: stack.Namespace, Defaults: map[string]string{
			"probe-address": "8081", "metrics-address": "9091", "debug-address": "127.0.0.1:8009",
		}},
		Definitions: []controller.Definition{
			podmeta.Webhook, podmeta.PolicyWebhook,
			validation.ApplicationWebhook, validation.BindingWebhook, validation.ComponentWebhook, validation.TraitWebhook,
		},
	}
}
