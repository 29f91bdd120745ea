package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabv1alpha1 "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

// revisionClient is what history, rollback and promote know of a cluster.
type revisionClient struct {
	namespace string
	trimtab   trimtabv1alpha1.TrimtabV1alpha1Interface
	apps      appsv1client.ControllerRevisionsGetter
}

// addRevisionFlags adds the connection's flags, and returns the means to connect by them.
func addRevisionFlags(cmd *cobra.Command) func() (*revisionClient, error) {
	connection := addNamespaceFlags(cmd)
	return func() (*revisionClient, error) {
		config, namespace, err := connection.load()
		if err != nil {
			return nil, err
		}
		config.QPS, config.Timeout, config.WarningHandler = -1, time.Minute, serverWarnings{cmd}
		return newRevisionClient(config, namespace)
	}
}

func newRevisionClient(config *rest.Config, namespace string) (c *revisionClient, err error) {
	c = &revisionClient{namespace: namespace}
	if c.trimtab, err = trimtabv1alpha1.NewForConfig(config); err != nil {
		return nil, err
	}
	c.apps, err = appsv1client.NewForConfig(config)
	return c, err
}

func (c *revisionClient) history(ctx context.Context, kind string, owner metav1.Object) ([]*v1alpha1.StoredRevision, error) {
	return revision.Client{Trimtab: c.trimtab, Apps: c.apps}.History(ctx, kind, owner)
}

type serverWarnings struct{ cmd *cobra.Command }

func (s serverWarnings) HandleWarningHeader(_ int, _, text string) { warnf(s.cmd, "%s", text) }

// storedRevision is one of an Application's. If it cannot be opened, only its name and number are set.
type storedRevision struct {
	revision.Content
	stored *v1alpha1.StoredRevision
	err    error
}

// timeline is an Application with its revisions, the oldest first.
type timeline struct {
	app       *v1alpha1.Application
	revisions []storedRevision
}

func (c *revisionClient) timeline(ctx context.Context, name string) (t timeline, err error) {
	if t.app, err = c.trimtab.Applications(c.namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
		return t, c.unread("Application", name, err)
	}
	history, err := c.history(ctx, "Application", t.app)
	if err != nil {
		return t, fmt.Errorf("listing the revisions of %s: %w", name, err)
	}
	for _, stored := range history {
		r := storedRevision{stored: stored}
		r.Content, r.err = revision.Open(stored)
		r.Revision, r.Number = stored.Name, stored.Revision
		t.revisions = append(t.revisions, r)
	}
	return t, nil
}

func (c *revisionClient) unread(kind, name string, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no %s %q in namespace %s", kind, name, c.namespace)
	}
	return fmt.Errorf("reading %s %q: %w", kind, name, err)
}

// pinned returns what a binding's pin stands for.
func (t timeline) pinned(pin string) (storedRevision, bool) {
	var all []*v1alpha1.StoredRevision
	for _, r := range t.revisions {
		all = append(all, r.stored)
	}
	if found, ok := revision.FindPin(all, pin); ok {
		return t.revisions[slices.Index(all, found)], true
	}
	return storedRevision{}, false
}

func (t timeline) open(given string) (revision.Content, error) {
	r, err := t.find(given)
	return r.Content, err
}

// find returns a revision given as APPLICATION-vN, vN, N or a pin.
func (t timeline) find(given string) (storedRevision, error) {
	number, _ := strconv.ParseInt(strings.TrimPrefix(given, "v"), 10, 64)
	if i := slices.IndexFunc(t.revisions, func(r storedRevision) bool { return r.Revision == given || r.Number == number }); i >= 0 {
		return t.revisions[i], t.revisions[i].err
	}
	if r, ok := t.pinned(given); ok {
		return r, r.err
	}
	kept := []string{}
	for _, r := range t.revisions {
		kept = append(kept, revision.Pin(r.Number))
	}
	if len(kept) == 0 {
		kept = append(kept, "none")
	}
	return storedRevision{}, fmt.Errorf("there is no revision %q of %s; it has %s", given, t.app.Name, strings.Join(kept, ", "))
}

func (c *revisionClient) bindingsOf(ctx context.Context, application string) ([]v1alpha1.ApplicationBinding, error) {
	list, err := c.trimtab.ApplicationBindings(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the bindings: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(b v1alpha1.ApplicationBinding) bool { return b.Spec.Application != application }), nil
}

// specChange sets one path of an object, provided that it is the same object with the same spec as was read. A status
// written meanwhile is no conflict, as it would be for a resourceVersion.
type specChange[T metav1.Object, V any] struct {
	read   T
	path   string
	value  V
	dryRun bool
	// manager is the field manager. The default is fieldManager.
	manager string
	// annotations, if set, are added.
	annotations map[string]string
}

type patcher[T any] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

func (c specChange[T, V]) send(ctx context.Context, client patcher[T]) error {
	name := c.read.GetName()
	if c.read.GetDeletionTimestamp() != nil {
		return findingf("%s is being deleted", name)
	}
	operations := []map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": c.read.GetUID()},
		{"op": "test", "path": "/metadata/generation", "value": c.read.GetGeneration()},
		{"op": "add", "path": c.path, "value": c.value},
	}
	if len(c.read.GetAnnotations()) == 0 && len(c.annotations) > 0 {
		operations = append(operations, map[string]any{"op": "add", "path": "/metadata/annotations", "value": map[string]string{}})
	}
	for key, value := range c.annotations {
		operations = append(operations, map[string]any{"op": "add", "path": "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1"), "value": value})
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: cmp.Or(c.manager, fieldManager)}
	if c.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	switch _, err = client.Patch(ctx, name, types.JSONPatchType, patch, options); {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "denied the request"):
		return findingf("%s was not changed: %w", name, err)
	case apierrors.IsInvalid(err):
		// The server does not say which test failed.
		now, unread := client.Get(ctx, name, metav1.GetOptions{})
		if unread == nil && (now.GetUID() != c.read.GetUID() || now.GetGeneration() != c.read.GetGeneration()) {
			return findingf("%s was changed by someone else meanwhile, and is left as it is; look at it, and run this again", name)
		}
	}
	return fmt.Errorf("changing %s: %w", name, err)
}

// takes is cobra.RangeArgs in the command's own words.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, errors.New(what))
		}
		return nil
	}
}
