package definition

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// User is an Application or a binding that names a definition. One that is being deleted renders nothing, and is none.
type User struct {
	Kind, Namespace, Name string
	// Pin is what follows the @, if anything does.
	Pin string
}

// Users finds those who use the definitions of one kind.
type Users struct {
	kind         render.Kind
	resolver     *Resolver
	applications watch.Lister[*v1alpha1.Application]
	bindings     watch.Lister[*v1alpha1.ApplicationBinding]
}

var (
	applicationsByDefinition = watch.NewIndex("definition", mentionKeys[*v1alpha1.Application])
	bindingsByDefinition     = watch.NewIndex("definition", mentionKeys[*v1alpha1.ApplicationBinding])
)

// NewUsers is for a constructor.
func NewUsers(ctx context.Context, kind render.Kind) *Users {
	return &Users{
		kind: kind, resolver: NewResolver(ctx),
		applications: watch.For(ctx, applicationinformer.Get(ctx)).When(mentionsChanged),
		bindings:     watch.For(ctx, bindinginformer.Get(ctx)).When(mentionsChanged),
	}
}

// mention is one use of a definition's name, whatever that resolves to.
type mention struct {
	kind render.Kind
	name string
	user User
}

func mentionKey(kind render.Kind, name string) string { return fmt.Sprintf("%s/%s", kind, name) }

func mentionKeys[T runtime.Object](object T) (keys []string) {
	for _, m := range mentionsIn(object) {
		keys = append(keys, mentionKey(m.kind, m.name))
	}
	return keys
}

func mentionsChanged[T runtime.Object](before, after T) bool {
	return !slices.Equal(mentionsIn(before), mentionsIn(after))
}

func mentionsIn(object runtime.Object) (found []mention) {
	add := func(byKind string, by metav1.Object, kind render.Kind, typ string) {
		if _, _, held := revision.Held(typ); !held && by.GetDeletionTimestamp() == nil {
			name, pin, _ := strings.Cut(typ, "@")
			found = append(found, mention{kind, name, User{byKind, by.GetNamespace(), by.GetName(), pin}})
		}
	}
	switch object := object.(type) {
	case *v1alpha1.Application:
		for use := range revision.Uses(object.Spec.Components) {
			add("Application", object, use.Kind, *use.Type)
		}
	case *v1alpha1.ApplicationBinding:
		for _, override := range object.Spec.Overrides {
			for _, trait := range override.Traits {
				if !override.Disable && !trait.Disable {
					add("ApplicationBinding", object, render.TraitKind, trait.Type)
				}
			}
		}
	}
	return found
}

// appendUsers adds an object once for each pin with which it names a definition.
func (u *Users) appendUsers(users []User, object runtime.Object, name string) []User {
	first := len(users)
	for _, m := range mentionsIn(object) {
		if m.kind == u.kind && m.name == name && !slices.Contains(users[first:], m.user) {
			users = append(users, m.user)
		}
	}
	return users
}

// Cached returns a definition's users as the caches show them, sorted. The read is tracked.
func (u *Users) Cached(ctx context.Context, definition metav1.Object) ([]User, error) {
	scope, key := u.scope(definition), mentionKey(u.kind, definition.GetName())
	applications, err := u.applications.ListBy(ctx, applicationsByDefinition, scope, key)
	if err != nil {
		return nil, err
	}
	bindings, err := u.bindings.ListBy(ctx, bindingsByDefinition, scope, key)
	if err != nil {
		return nil, err
	}
	var found []User
	for _, app := range applications {
		found = u.appendUsers(found, app, definition.GetName())
	}
	for _, binding := range bindings {
		found = u.appendUsers(found, binding, definition.GetName())
	}
	return u.unshadowed(ctx, definition, found)
}

// Live asks the server instead, and so finds a user of a moment ago. For a definition of the system namespace it reads
// every Application, so it is for the moment before something is deleted.
func (u *Users) Live(ctx context.Context, definition metav1.Object) ([]User, error) {
	scope, client := u.scope(definition), u.resolver.client
	lists := []pager.ListPageFunc{func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Applications(scope).List(ctx, options)
	}}
	if u.kind == render.TraitKind {
		lists = append(lists, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.ApplicationBindings(scope).List(ctx, options)
		})
	}
	var found []User
	for _, list := range lists {
		pages := pager.New(list)
		pages.PageBufferSize = 1
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			found = u.appendUsers(found, object, definition.GetName())
			return nil
		})
		// NotFound is of the kind itself, whose CRD has been deleted.
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("looking for users: %w", err)
		}
	}
	return u.unshadowed(ctx, definition, found)
}

// scope is where a definition can be used from.
func (u *Users) scope(definition metav1.Object) string {
	if definition.GetNamespace() == u.resolver.system {
		return metav1.NamespaceAll
	}
	return definition.GetNamespace()
}

// unshadowed leaves out those whose own namespace has a definition of the name.
func (u *Users) unshadowed(ctx context.Context, definition metav1.Object, users []User) ([]User, error) {
	shadowed := map[string]bool{definition.GetNamespace(): false}
	for _, user := range users {
		if _, known := shadowed[user.Namespace]; known {
			continue
		}
		_, _, err := u.resolver.get(ctx, u.kind, user.Namespace, definition.GetName())
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		shadowed[user.Namespace] = err == nil
	}
	users = slices.DeleteFunc(users, func(user User) bool { return shadowed[user.Namespace] })
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return users, nil
}

// Describe names the first few of sorted users, as seen from a namespace, and counts the rest.
func Describe(users []User, from string) string {
	const most = 5
	users = slices.CompactFunc(slices.Clone(users), func(a, b User) bool { a.Pin = b.Pin; return a == b })
	var names []string
	for _, user := range users[:min(most, len(users))] {
		name := user.Name
		if user.Namespace != from {
			name = user.Namespace + "/" + name
		}
		names = append(names, user.Kind+" "+name)
	}
	if len(users) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(users)-most)
	}
	return strings.Join(names, ", ")
}
