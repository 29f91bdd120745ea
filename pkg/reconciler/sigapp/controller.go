package sigapp

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/pkg/client/injection/client"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/app/v1beta1/application"
	"github.com/trimtab-dev/trimtab/pkg/controller"
)

const name = "sig-app"

// Options configures the controller.
type Options struct {
	// AdoptNamespaces are the namespaces in which addOwnerRef adopts whatever their default ServiceAccount may do.
	// Whoever can create and delete an Application there can delete any object there. The default is none.
	AdoptNamespaces []string
}

// AddFlags binds --adopt-namespaces.
func (o *Options) AddFlags(set *flag.FlagSet) {
	const usage = "comma-separated `namespaces` in which app.k8s.io addOwnerRef adopts even what the default ServiceAccount may not delete"
	set.Func("adopt-namespaces", usage, func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			namespace := strings.TrimSpace(item)
			if namespace == "" {
				continue
			}
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("%q is not a valid namespace", namespace)
			}
			o.AdoptNamespaces = append(o.AdoptNamespaces, namespace)
		}
		return nil
	})
}

// Controller returns the definition. Its constructor reads the options, so flags may be parsed after this call. Nil
// stands for the defaults.
func Controller(options *Options) controller.Definition {
	return controller.Define(name, func(ctx context.Context) (*controller.Controller, error) {
		r := &reconciler{reviewer: access.NewReviewer(ctx), editor: editor{apps: client.Get(ctx).AppV1beta1()}}
		if options != nil {
			r.adoptNamespaces = slices.Clone(options.AdoptNamespaces)
		}
		var err error
		if r.finder, err = membership.NewFinder(ctx, r.reviewer); err != nil {
			return nil, err
		}
		if r.editor.objects, err = metadata.NewForConfig(injection.GetConfig(ctx)); err != nil {
			return nil, err
		}
		return controller.New(ctx, applicationinformer.Get(ctx), r, controller.Optional())
	})
}
