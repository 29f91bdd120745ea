package definition

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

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

// Users finds those who use the definitions of one kind. An event costs as much as its own object has types.
type Users struct {
	kind     render.Kind
	resolver *Resolver

	mu     sync.Mutex
	byName map[string]*mentions
}

// mentions are those who write one name, whatever it resolves to.
type mentions struct {
	byNamespace map[string]map[User]bool
	changed     *watch.Value[struct{}]
}

// NewUsers is for a constructor.
func NewUsers(ctx context.Context, kind render.Kind) *Users {
	u := &Users{kind: kind, resolver: NewResolver(ctx), byName: map[string]*mentions{}}
	watch.For(ctx, applicationinformer.Get(ctx)).OnChange(func(before, after *v1alpha1.Application) { u.update(before, after) })
	watch.For(ctx, bindinginformer.Get(ctx)).OnChange(func(before, after *v1alpha1.ApplicationBinding) { u.update(before, after) })
	return u
}

type mention struct {
	name string
	user User
}

func (u *Users) mentionsIn(object runtime.Object) (found []mention) {
	add := func(kind string, by metav1.Object, typ string) {
		if _, _, held := revision.Held(typ); !held && by.GetDeletionTimestamp() == nil {
			name, pin, _ := strings.Cut(typ, "@")
			found = append(found, mention{name, User{kind, by.GetNamespace(), by.GetName(), pin}})
		}
	}
	if app, _ := object.(*v1alpha1.Application); app != nil {
		for use := range revision.Uses(app.Spec.Components) {
			if use.Kind == u.kind {
				add("Application", app, *use.Type)
			}
		}
	}
	if binding, _ := object.(*v1alpha1.ApplicationBinding); binding != nil && u.kind == render.TraitKind {
		for _, override := range binding.Spec.Overrides {
			for _, trait := range override.Traits {
				if !override.Disable && !trait.Disable {
					add("ApplicationBinding", binding, trait.Type)
				}
			}
		}
	}
	return found
}

func (u *Users) update(before, after runtime.Object) {
	was, is := u.mentionsIn(before), u.mentionsIn(after)
	if slices.Equal(was, is) {
		return
	}
	touched := map[*mentions]bool{}
	u.mu.Lock()
	for _, m := range was {
		all := u.byName[m.name]
		if all == nil {
			continue
		}
		touched[all] = true
		if delete(all.byNamespace[m.user.Namespace], m.user); len(all.byNamespace[m.user.Namespace]) == 0 {
			delete(all.byNamespace, m.user.Namespace)
		}
		if len(all.byNamespace) == 0 {
			delete(u.byName, m.name)
		}
	}
	for _, m := range is {
		all := u.byName[m.name]
		if all == nil {
			all = &mentions{map[string]map[User]bool{}, watch.NewValue(fmt.Sprintf("the users of %s %s", u.kind, m.name), struct{}{})}
			u.byName[m.name] = all
		}
		touched[all] = true
		if all.byNamespace[m.user.Namespace] == nil {
			all.byNamespace[m.user.Namespace] = map[User]bool{}
		}
		all.byNamespace[m.user.Namespace][m.user] = true
	}
	u.mu.Unlock()
	for all := range touched {
		all.changed.Set(struct{}{})
	}
}

// Cached returns a definition's users as the caches show them, sorted. The key runs again when one of them leaves.
func (u *Users) Cached(ctx context.Context, definition metav1.Object) ([]User, error) {
	var found []User
	u.mu.Lock()
	if all := u.byName[definition.GetName()]; all != nil {
		all.changed.Get(ctx)
		if scope := u.scope(definition); scope != metav1.NamespaceAll {
			found = slices.Collect(maps.Keys(all.byNamespace[scope]))
		} else {
			for _, users := range all.byNamespace {
				found = slices.AppendSeq(found, maps.Keys(users))
			}
		}
	}
	u.mu.Unlock()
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
			for _, m := range u.mentionsIn(object) {
				if m.name == definition.GetName() {
					found = append(found, m.user)
				}
			}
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
