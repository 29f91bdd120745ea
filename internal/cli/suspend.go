package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	trimtabclient "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

const suspensionNames = `

NAME is an Application, or else a binding. Write application/NAME or binding/NAME to choose.`

func newSuspendCommand() *cobra.Command {
	return newSuspensionCommand("suspend", "suspended", "true", "Stop the writes of an Application or a binding",
		`Set spec.suspend. Nothing is then created, changed, repaired or pruned, and a rollout is paused, but health is
still reported. Suspending an Application suspends its bindings too.`)
}

func newResumeCommand() *cobra.Command {
	return newSuspensionCommand("resume", "resumed", "null", "Let a suspended Application or binding write again",
		`Clear spec.suspend. The present spec is then applied and drift is repaired: 'trimtab diff' shows what that changes.
To release a rollout's step, use 'trimtab rollout resume'.`)
}

// newSuspensionCommand makes a command that merges a JSON value into spec.suspend.
func newSuspensionCommand(verb, done, value, short, long string) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Long: long + suspensionNames,
		Example: fmt.Sprintf("  trimtab %s shop\n  trimtab %[1]s binding/production -n shop", verb),
		Args:    takes(1, 1, "give the name of one Application or binding"),
	}
	connection := addNamespaceFlags(cmd)
	cmd.ValidArgsFunction = byPosition(lookUp(namesOf(applicationResource, bindingResource)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, namespace, err := rolloutClient(connection)
		if err != nil {
			return err
		}
		name, application, err := patchInstance(cmd.Context(), client, namespace, args[0], `{"spec":{"suspend":`+value+`}}`)
		if err != nil {
			return fmt.Errorf("cannot %s %s: %w", verb, args[0], err)
		}
		if application != "" && verb == "resume" {
			if app, err := client.Applications(namespace).Get(cmd.Context(), application, metav1.GetOptions{}); err == nil && app.Spec.Suspend {
				warnf(cmd, "its Application is still suspended: trimtab resume application/%s -n %s", application, namespace)
			}
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), name, done)
		return err
	}
	return cmd
}

// patchInstance patches an Application or a binding. It returns which as KIND/NAME, and a binding's Application.
func patchInstance(ctx context.Context, client trimtabclient.TrimtabV1alpha1Interface, namespace, given, patch string) (patched, application string, err error) {
	kind, name, qualified := strings.Cut(given, "/")
	if !qualified {
		kind, name = "", given
	}
	options := metav1.PatchOptions{FieldManager: "trimtab-suspend"}
	switch strings.ToLower(kind) {
	case "", "application":
		if _, err = client.Applications(namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), options); qualified || !apierrors.IsNotFound(err) {
			return "application/" + name, "", err
		}
	case "binding", "applicationbinding":
	default:
		return "", "", fmt.Errorf("unknown kind %q: write application/NAME or binding/NAME", kind)
	}
	b, err := client.ApplicationBindings(namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), options)
	if apierrors.IsNotFound(err) && !qualified {
		err = fmt.Errorf("namespace %s has no Application or binding of that name", namespace)
	}
	if err != nil {
		return "", "", err
	}
	return "binding/" + name, b.Spec.Application, nil
}
