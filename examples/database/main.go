// Command database is a whole operator: each Database gets a StatefulSet, a password, a migration for each version and
// a bucket in a fake cloud.
package main

import (
	"context"

	v1 "github.com/trimtab-dev/trimtab/examples/database/api/v1"
	"github.com/trimtab-dev/trimtab/examples/database/api/v1alpha1"
	"github.com/trimtab-dev/trimtab/examples/database/cloud"
	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/conversion"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// definitions is what main runs, and what the tables test.
var definitions = []controller.Definition{
	controller.Define("database", newController),
	admission.Define("database-validation", func(context.Context) (*admission.Handler, error) {
		return admission.FromMethods[*v1.Database]()
	}),
	conversion.Define("database-versions", conversion.Between(v1alpha1.ToV1, v1alpha1.FromV1)),
}

func main() {
	sharedmain.Process{Name: "database-operator"}.Main(cloud.With(context.Background(), cloud.NewFake()), definitions...)
}
