package validation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/kubeversion"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	trimtabv1alpha1 "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/client/injection/client"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// instances checks Applications and bindings.
type instances struct {
	templates
	resolver     *definition.Resolver
	stored       *revision.Reader
	settings     watch.Setting[settings.Settings]
	applications watch.Lister[*v1alpha1.Application]
	bindings     watch.Lister[*v1alpha1.ApplicationBinding]
	client       trimtabv1alpha1.ApplicationsGetter
	version      *kubeversion.Cache
}

func newInstances(ctx context.Context) (c *instances, err error) {
	c = &instances{
		resolver: definition.NewResolver(ctx), stored: revision.NewReader(ctx),
		applications: watch.For(ctx, applicationinformer.Get(ctx)), bindings: watch.For(ctx, bindinginformer.Get(ctx)),
		client: client.Get(ctx).TrimtabV1alpha1(), version: kubeversion.New(ctx),
	}
	if c.templates, err = newTemplates(ctx); err != nil {
		return nil, err
	}
	c.settings, err = settings.Watch(ctx)
	return c, err
}

func (c *instances) application(ctx context.Context, app *v1alpha1.Application) findings {
	old, _ := admission.Old(ctx, app)
	return confirmed(ctx, func(live bool) (f findings) {
		c.checkAccount(ctx, &f, app, old)
		if lostNulls(ctx, app) {
			f.warn(compose.DroppedNulls)
		}
		if err := compose.Validate(app.Name, app.Spec.Components); err != nil {
			f.refuse("%v", err)
			return f
		}
		content, err := revision.Freeze(app, c.lookup(ctx, &f, app.Namespace, live))
		if err != nil {
			f.refuse("%v", err)
			return f
		}
		if old != nil {
			before := revision.Content{Spec: old.Spec, Definitions: content.Definitions}
			// An edit that the controller has refused can always be undone.
			if err := content.KeepNames(before); err != nil && !refusedAsAmbiguous(old) {
				f.refuse("%v", err)
			}
		}
		followers := c.followers(ctx, app)
		c.checkComponents(ctx, &f, content, app.Namespace, func(name string, fault *render.Error) {
			switch {
			case app.Spec.BindingsOnly && fault.Overridable():
				for _, b := range followers {
					if !overrides(b, name) {
						f.warn(staysAsItIs, b.Name, fault)
					}
				}
			// The object may be one that works all the same.
			case fault.Reason == render.InvalidName && old != nil && component(old, name) != nil && component(old, name).InstanceName == component(app, name).InstanceName:
				f.warn("%v", fault)
			// Its definition has changed under it, which must not block the fixing of another.
			case old != nil && old.Spec.BindingsOnly == app.Spec.BindingsOnly && equality.Semantic.DeepEqual(component(old, name), component(app, name)):
				f.warn("%v", fault)
			default:
				f.refuse("%v", fault)
			}
		})
		for _, b := range followers {
			if _, err := compose.Override(app.Spec.Components, b); err != nil {
				f.warn(staysAsItIs, b.Name, err)
			}
		}
		return f
	})
}

func refusedAsAmbiguous(app *v1alpha1.Application) bool {
	return app.Status.GetCondition(v1alpha1.ConditionComponentsApplied).GetReason() == string(revision.AmbiguousEdit)
}

func component(app *v1alpha1.Application, name string) *v1alpha1.Component {
	if i := slices.IndexFunc(app.Spec.Components, func(c v1alpha1.Component) bool { return c.Name == name }); i >= 0 {
		return &app.Spec.Components[i]
	}
	return nil
}

// checkAccount passes an Application that only selects in its own namespace, since that acts as nobody.
func (c *instances) checkAccount(ctx context.Context, f *findings, app, old *v1alpha1.Application) {
	acts := func(a *v1alpha1.Application) bool {
		return len(a.Spec.Components) > 0 || len(a.Spec.Namespaces) > 0 || a.Spec.ClusterScoped
	}
	err := c.settings.Get(ctx).ServiceAccounts.Check(cmp.Or(app.Spec.ServiceAccountName, "default"))
	switch {
	case err == nil || !acts(app) && app.Spec.ServiceAccountName == "":
	case old != nil && acts(old) && old.Spec.ServiceAccountName == app.Spec.ServiceAccountName:
		f.warn("spec.serviceAccountName: %v", err)
	default:
		f.refuse("spec.serviceAccountName: %v", err)
	}
}

// staysAsItIs is only a warning, since an Application and its bindings cannot change at once.
const staysAsItIs = "ApplicationBinding %s stays as it is until it is fixed: %v"

// followers returns the bindings that an edit of app reaches.
func (c *instances) followers(ctx context.Context, app *v1alpha1.Application) (following []*v1alpha1.ApplicationBinding) {
	bindings, _ := c.bindings.List(ctx, app.Namespace, nil)
	for _, b := range bindings {
		if b.Spec.Application == app.Name && b.Spec.Revision == "" && b.DeletionTimestamp == nil {
			following = append(following, b)
		}
	}
	return following
}

func overrides(b *v1alpha1.ApplicationBinding, component string) bool {
	return slices.ContainsFunc(b.Spec.Overrides, func(o v1alpha1.Override) bool { return o.Component == component })
}

func (c *instances) binding(ctx context.Context, b *v1alpha1.ApplicationBinding) findings {
	return confirmed(ctx, func(live bool) (f findings) {
		if lostNulls(ctx, b) {
			f.warn(compose.DroppedNulls)
		}
		pinned, _ := revision.SplitPin(b.Spec.Revision)
		if _, ok := revision.Number(b.Spec.Application, pinned); !ok && b.Spec.Revision != "" {
			f.refuse("spec.revision: %q is not the name of a revision of Application %q: `trimtab history %[2]s` lists the pins",
				b.Spec.Revision, b.Spec.Application)
			return f
		}
		lookup := c.lookup(ctx, &f, b.Namespace, live)
		app, base, err := c.base(ctx, b, lookup, live)
		// Only a warning, since a restore may create the binding before the revision.
		if fault, ok := errors.AsType[*revision.Error](err); ok && fault.Reason == revision.PinNeedsDigest {
			f.warn("nothing will be delivered: %v", err)
			return f
		} else if err != nil {
			f.warn("the overrides were not checked: %v", err)
			return f
		}
		components, err := compose.Override(base.Spec.Components, b)
		if err == nil {
			err = compose.Validate(b.Name, components)
		}
		var content revision.Content
		if err == nil {
			content, err = revision.Bind(base, app, b, components, c.keptBy(ctx, b, base, lookup))
		}
		if err != nil {
			f.refuse("%v", err)
			return f
		}
		c.checkComponents(ctx, &f, content, b.Namespace, func(name string, fault *render.Error) {
			// What the binding does not touch is the Application's fault, unless that leaves it to its bindings.
			if _, exists := admission.Old(ctx, b); fault.Reason == render.InvalidName && exists {
				f.warn("%v", fault)
			} else if fault.Reason == render.InvalidName || overrides(b, name) || base.Spec.BindingsOnly && fault.Overridable() {
				f.refuse("%v", fault)
			} else {
				f.warn("%v", fault)
			}
		})
		return f
	})
}

// base returns what a binding's overrides apply to.
func (c *instances) base(ctx context.Context, b *v1alpha1.ApplicationBinding, lookup revision.Lookup, live bool) (app *v1alpha1.Application, base revision.Content, err error) {
	if app, err = c.applications.Get(ctx, b.Namespace, b.Spec.Application); live || apierrors.IsNotFound(err) {
		app, err = c.client.Applications(b.Namespace).Get(ctx, b.Spec.Application, metav1.GetOptions{})
	}
	switch {
	case err != nil:
	case b.Spec.Revision != "":
		base, err = c.stored.LoadPin(ctx, app, b.Spec.Revision)
	default:
		base, err = revision.Freeze(app, lookup)
	}
	return app, base, err
}

// keptBy prefers the definitions that a binding keeps for as long as its pin stays.
func (c *instances) keptBy(ctx context.Context, b *v1alpha1.ApplicationBinding, base revision.Content, lookup revision.Lookup) revision.Lookup {
	return func(kind render.Kind, typ string) (render.Definition, error) {
		if desired := b.Status.Desired; b.Spec.Revision != "" && desired.Revision == base.Revision {
			previous, _ := c.stored.Load(ctx, b.Namespace, desired.Name)
			if kept, ok := previous.Definitions[kind][typ]; ok {
				return kept, nil
			}
		}
		return lookup(kind, typ)
	}
}

// lookup warns of a type that it cannot resolve, and gives a definition with no name for it.
func (c *instances) lookup(ctx context.Context, f *findings, namespace string, live bool) revision.Lookup {
	resolver := c.resolver
	if live {
		resolver = resolver.Live()
	}
	return func(kind render.Kind, typ string) (render.Definition, error) {
		d, err := resolver.Resolve(ctx, namespace, kind, typ)
		if err != nil {
			f.warn("the properties of type %q were not checked: %v", typ, err)
			return render.Definition{}, nil
		}
		if name, pin, _ := strings.Cut(typ, "@"); pin == revision.Pin(revision.Ordinal(pin)) {
			f.warn("in another cluster, %s may stand for other content: to pin what it is here, write %s@%s",
				typ, name, revision.Version{Definition: d}.PinAt(revision.Ordinal(pin)))
		}
		return d, nil
	}
}

// checkComponents checks each component whose definition is known. It leaves the faults of their properties to weigh.
func (c *instances) checkComponents(ctx context.Context, f *findings, content revision.Content, namespace string, weigh func(component string, fault *render.Error)) {
	if len(content.Spec.Components) == 0 {
		return
	}
	// Few templates need it, so the rest are checked while the server does not say.
	version, _ := c.version.Get(ctx)
	components, err := compose.Requests(content, compose.Where{Namespace: namespace, ClusterVersion: version})
	if err != nil {
		f.refuse("%v", err)
		return
	}
	for _, component := range components {
		request := component.Request
		if request.Component.Definition.Name == "" {
			continue
		}
		request.Traits = slices.DeleteFunc(request.Traits, func(t render.Use) bool { return t.Definition.Name == "" })
		err := c.evaluate(ctx, request.Component.Definition, func(chart []byte) error {
			withChart := request
			withChart.Chart = chart
			if err := c.renderer.Check(ctx, withChart); err != nil || !render.RiskyName(request.Context.Name) || content.Binding == "" && content.Spec.BindingsOnly {
				return err
			}
			// Why a component does not render is for the controller to say.
			objects, _ := c.renderer.Render(ctx, withChart)
			return render.CheckNames(request.Name, objects)
		})
		fault, ok := errors.AsType[*render.Error](err)
		if ok && fault.Overridable() && len(component.PropertiesFrom) > 0 {
			// The webhook may not read the sources, which can have what is missing.
			continue
		}
		if ok && slices.Contains([]render.Reason{render.InvalidProperties, render.TraitNotAllowed, render.Refused, render.InvalidName}, fault.Reason) {
			weigh(request.Name, fault)
		} else if err != nil {
			f.warn("component %q was not checked: %v", request.Name, err)
		}
	}
}
