// Package demo shows the bundled controllers at work. All that it prints is read back from the API server or from a
// controller's endpoint, and it fails if that is not what they should have done.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/apis"

	examples "github.com/trimtab-dev/trimtab/examples/demo"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
)

const (
	namespace       = "demo"
	appIDAnnotation = "yunikorn.apache.org/app-id"
	queueAnnotation = "yunikorn.apache.org/queue"
)

type demo struct {
	*stack.Stack
	out     io.Writer
	kube    kubernetes.Interface
	trimtab versioned.Interface
}

// Prepare applies what is to exist before the controllers start.
func Prepare(ctx context.Context, s *stack.Stack) error { return s.Apply(ctx, examples.Before) }

// Run goes through the scenes on a prepared stack whose programs run.
func Run(ctx context.Context, s *stack.Stack, out io.Writer) (err error) {
	d := demo{Stack: s, out: out}
	if d.kube, err = kubernetes.NewForConfig(s.Config()); err != nil {
		return err
	}
	if d.trimtab, err = versioned.NewForConfig(s.Config()); err != nil {
		return err
	}
	for i, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"An Application gathers what its selector matches. Its Deployment's pods cannot start.", d.brokenShop},
		{"The Deployment is fixed, and the Application follows.", d.fixedShop},
		{"Two Applications use one definition in one namespace, and each Service selects only its own pods.", d.twoInstances},
		{"One Application runs as staging and as production, which is pinned and so ignores a new image.", d.environments},
		{"A pod with only legacy labels gains their annotations at admission.", d.newPod},
		{"A pod from before Trimtab ran gains its annotation from the reconciler.", d.oldPod},
		{"Every controller reports the same metrics.", d.metrics},
	} {
		d.printf("\n%d. %s\n\n", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d demo) printf(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format, args...) }

func (d demo) brokenShop(ctx context.Context) error {
	if err := d.Apply(ctx, examples.Shop); err != nil {
		return err
	}
	return d.showShop(ctx, "False", "2/3")
}

func (d demo) fixedShop(ctx context.Context) error {
	fix := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:null}}}}}`, localcluster.FailAnnotation)
	if _, err := d.kube.AppsV1().Deployments(namespace).Patch(ctx, "web", types.MergePatchType, fix, metav1.PatchOptions{}); err != nil {
		return err
	}
	return d.showShop(ctx, "True", "3/3")
}

func (d demo) showShop(ctx context.Context, wantReady, wantCount string) error {
	var shop *v1alpha1.Application
	err := d.Await(ctx, fmt.Sprintf("Application shop to be Ready=%s with %s members", wantReady, wantCount), func(ctx context.Context) (err error) {
		if shop, err = d.trimtab.TrimtabV1alpha1().Applications(namespace).Get(ctx, "shop", metav1.GetOptions{}); err != nil {
			return err
		}
		if ready := shop.Status.GetCondition(apis.ConditionReady); ready == nil || string(ready.Status) != wantReady || shop.Status.ComponentsReady != wantCount {
			return fmt.Errorf("its status is %+v", shop.Status)
		}
		return nil
	})
	if err != nil {
		return err
	}
	d.printf("   Application %s/%s  Ready=%s  %s\n", shop.Namespace, shop.Name, shop.Status.GetCondition(apis.ConditionReady).Status, shop.Status.ComponentsReady)
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, m := range shop.Status.Members {
		_, _ = fmt.Fprintln(table, strings.TrimRight(fmt.Sprintf("     %s/%s\t%s\t%s", m.Kind, m.Name, m.Status, m.Message), "\t"))
	}
	return table.Flush()
}

// newPod does not wait: the annotations must be there from the start.
func (d demo) newPod(ctx context.Context) error {
	if err := d.Apply(ctx, examples.Pod); err != nil {
		return err
	}
	return d.showPod(ctx, "new-report", [2]string{"applicationId", appIDAnnotation}, [2]string{"queue", queueAnnotation})
}

func (d demo) oldPod(ctx context.Context) error {
	return d.Await(ctx, "the old pod's annotation", func(ctx context.Context) error {
		return d.showPod(ctx, "old-report", [2]string{"applicationId", appIDAnnotation})
	})
}

// showPod prints nothing unless each label and its annotation agree.
func (d demo) showPod(ctx context.Context, name string, pairs ...[2]string) error {
	pod, err := d.kube.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, pair := range pairs {
		label, annotation := pod.Labels[pair[0]], pod.Annotations[pair[1]]
		if label == "" || annotation != label {
			return fmt.Errorf("pod %s has the label %s=%q but the annotation %s=%q", name, pair[0], label, pair[1], annotation)
		}
		fmt.Fprintf(&lines, "     label %s=%s  ->  annotation %s=%s\n", pair[0], label, pair[1], annotation)
	}
	d.printf("   Pod %s/%s\n%s", pod.Namespace, pod.Name, &lines)
	return nil
}

func (d demo) metrics(ctx context.Context) error {
	shown := false
	for _, program := range d.Programs {
		text, err := stack.Fetch(ctx, program.Metrics, "/metrics")
		if err != nil {
			return err
		}
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, metrics.ReconcileTotal) && !strings.HasSuffix(line, " 0\n") {
				d.printf("   %s", line)
				shown = true
			}
		}
	}
	if !shown {
		return errors.New("no controller has counted a reconcile")
	}
	return nil
}
