package release

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// tracked is a [cluster] that reads from watches of just what is asked for. Where it may not watch, it asks the server.
type tracked struct {
	direct
	// remote is nil for this cluster, whose watches have the controller's permissions. There the reviewer says what the
	// account may be shown.
	remote   *watch.Cluster
	reviewer *access.Reviewer
	account  access.Account
}

func (t *tracked) only(at location, name string) []watch.Option {
	options := []watch.Option{watch.In(t.remote)}
	if at.namespace != "" {
		options = append(options, watch.Namespaces(at.namespace))
	}
	if name != "" {
		options = append(options, watch.Fields(fields.OneTermEqualSelector("metadata.name", name).String()))
	}
	return options
}

func (t *tracked) read(ctx context.Context, l render.Lookup) ([]*unstructured.Unstructured, error) {
	at, err := t.locate(ctx, l)
	if findsNothing(l, at, err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if t.remote == nil {
		action := access.Action{Verb: "get", Resource: at.resource.GroupResource(), Namespace: at.namespace, Name: l.Name}
		if l.Name == "" {
			action.Verb = "list"
		}
		allowed, err := t.reviewer.May(ctx, t.account, action)
		if err != nil {
			return nil, err
		} else if !allowed {
			return nil, render.Errorf(reasonForbidden, "it needs to read %s, and %s may not %s %s", l, t.account, action.Verb, action.Resource)
		}
	}
	objects, err := watch.For(ctx, watch.Unstructured(ctx, kindOf(l), t.only(at, l.Name)...)).List(ctx, at.namespace, nil)
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		return t.direct.read(ctx, l)
	}
	return objects, err
}

func (t *tracked) metadata(ctx context.Context, l render.Lookup) (metav1.Object, error) {
	at, err := t.locate(ctx, l)
	if err != nil {
		return nil, err
	}
	obj, err := watch.For(ctx, watch.Metadata(ctx, kindOf(l), t.only(at, l.Name)...)).Get(ctx, at.namespace, l.Name)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return obj, nil
}

func (t *tracked) follow(ctx context.Context, l render.Lookup) (metav1.Object, error) {
	obj, err := t.metadata(ctx, l)
	if apierrors.IsForbidden(err) {
		return t.direct.follow(ctx, l)
	}
	return obj, err
}

func (t *tracked) subscribe(ctx context.Context, l render.Lookup) bool {
	_, err := t.metadata(ctx, l)
	return err == nil
}
