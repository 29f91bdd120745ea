package sharedmain_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var greeter = controller.Define("greeter", func(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, watch.Typed[*corev1.Namespace](ctx), reconciler.Func[*corev1.Namespace](
		func(ctx context.Context, namespace *corev1.Namespace) error {
			reconciler.Eventf(ctx, "Greeted", "hello, %s", namespace.Name)
			return nil
		}))
})

func ExampleMain() {
	sharedmain.Main("greeter", greeter)
}

func ExampleProcess_Run() {
	process := sharedmain.Process{Name: "greeter", Args: []string{"--controllers=greter"}}
	fmt.Println(process.Run(context.Background(), greeter))
	// Output: --controllers: there is no "greter"; choose from greeter
}
