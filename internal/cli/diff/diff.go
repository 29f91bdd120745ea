// Package diff says what applying files would do to a cluster.
//
//   - It renders and plans with the controllers' own code, and has the API server dry-run each write as the
//     Application's ServiceAccount.
//   - It stores nothing.
//   - No value of a Secret is in its result.
package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/cli/mask"
	"github.com/trimtab-dev/trimtab/internal/render"
	trimtabclient "github.com/trimtab-dev/trimtab/pkg/client/clientset/versioned/typed/trimtab/v1alpha1"
)

// Action is what would happen to an object.
type Action string

// The actions. Refused means that the change could not be made.
const (
	Created  Action = "created"
	Changed  Action = "changed"
	Replaced Action = "replaced"
	Pruned   Action = "pruned"
	Retained Action = "retained"
	Refused  Action = "refused"
)

// Change is what would happen to one object.
type Change struct {
	Action    Action `json:"action"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Cluster is empty for the one that is connected to.
	Cluster string `json:"cluster,omitempty"`
	// Owner is the Application or binding that makes the object, and is empty for an object of the files.
	Owner     string `json:"owner,omitempty"`
	Component string `json:"component,omitempty"`
	// Message says what the change would first wait for, or why it is refused.
	Message string `json:"message,omitempty"`
	// Diff is in the unified format.
	Diff string `json:"diff,omitempty"`
}

// Options say where to look.
type Options struct {
	Config *rest.Config
	// Namespace is that of objects that name none, and SystemNamespace holds the shared definitions.
	Namespace, SystemNamespace string
	Renderer                   render.Renderer
	// ChartHosts may be asked for charts, besides those that the cluster's controller may ask.
	ChartHosts []string
	// Warn is told what could not be checked, and what the servers warn of.
	Warn func(string)
}

// run is one call of [Of].
type run struct {
	Options
	kube      kubernetes.Interface
	trimtab   trimtabclient.TrimtabV1alpha1Interface
	dynamic   dynamic.Interface
	revisions revision.Client
	mask      *mask.Masker
	// files are the objects of the files. Trimtab's own are as they would be stored.
	files []*unstructured.Unstructured
	// written has, for each cluster, the objects that the owners planned so far would write.
	written map[clusterID][]*unstructured.Unstructured
	warn    *warnings
}

// Of returns the changes to the Applications, bindings and definitions among the objects, and then to all that those
// make. The other objects are taken to exist.
func Of(ctx context.Context, objects []*unstructured.Unstructured, options Options) (changes []Change, err error) {
	r := &run{Options: options, mask: mask.New(), written: map[clusterID][]*unstructured.Unstructured{}, warn: &warnings{tell: options.Warn, told: sets.New[string]()}}
	r.Config = rest.CopyConfig(r.Config)
	r.Config.WarningHandler = r.warn
	if r.kube, err = kubernetes.NewForConfig(r.Config); err != nil {
		return nil, err
	}
	if r.trimtab, err = trimtabclient.NewForConfig(r.Config); err != nil {
		return nil, err
	}
	if r.dynamic, err = dynamic.NewForConfig(r.Config); err != nil {
		return nil, err
	}
	r.revisions = revision.Client{Trimtab: r.trimtab, Apps: r.kube.AppsV1()}
	if changes, err = r.load(ctx, objects); err != nil {
		return nil, err
	}
	owners, err := r.affected(ctx)
	if err != nil {
		return nil, err
	}
	made := make([][]Change, len(owners))
	for i, owner := range owners {
		if made[i], err = r.changesOf(ctx, owner); err != nil {
			return nil, err
		}
	}
	for i, owner := range owners {
		// A later owner may make the Namespace or the CRD that this one lacked.
		lacked := slices.ContainsFunc(made[i], func(c Change) bool { return c.Action == Refused && c.Component != "" })
		if lacked && i < len(owners)-1 {
			if made[i], err = r.changesOf(ctx, owner); err != nil {
				return nil, err
			}
		}
		changes = append(changes, made[i]...)
	}
	return changes, nil
}

// warnings passes on each of its own and the servers' warnings once. It is safe for concurrent use.
type warnings struct {
	tell func(string)

	mu   sync.Mutex
	told sets.Set[string]
}

func (w *warnings) add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.told.Has(text) {
		w.told.Insert(text)
		w.tell(text)
	}
}

// HandleWarningHeader implements [rest.WarningHandler].
func (w *warnings) HandleWarningHeader(_ int, _, text string) { w.add(text) }

// Text lists the changes for people, under their owners, and counts them.
func Text(changes []Change) string {
	if len(changes) == 0 {
		return "No changes.\n"
	}
	var text strings.Builder
	counts, owner := map[Action]int{}, ""
	for _, c := range changes {
		if c.Owner != owner {
			owner = c.Owner
			fmt.Fprintf(&text, "\n%s:\n", owner)
		}
		counts[c.Action]++
		fmt.Fprintf(&text, "%-8s %s %s", c.Action, c.Kind, strings.TrimPrefix(c.Namespace+"/"+c.Name, "/"))
		if c.Cluster != "" {
			fmt.Fprintf(&text, " in cluster %s", c.Cluster)
		}
		if c.Message != "" {
			fmt.Fprintf(&text, " (%s)", strings.ReplaceAll(c.Message, "\n", "; "))
		}
		text.WriteString("\n")
		for line := range strings.Lines(c.Diff) {
			text.WriteString("    " + line)
		}
	}
	var totals []string
	for _, action := range []Action{Created, Changed, Replaced, Pruned, Retained, Refused} {
		if counts[action] > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", counts[action], action))
		}
	}
	return strings.TrimPrefix(text.String(), "\n") + "\n" + strings.Join(totals, ", ") + "\n"
}

// Refusals counts the changes that could not be made.
func Refusals(changes []Change) int {
	return len(slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Action != Refused }))
}

func changeTo(u *unstructured.Unstructured, action Action, message string) Change {
	return Change{Action: action, Group: u.GroupVersionKind().Group, Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Message: message}
}

func describe(u *unstructured.Unstructured) string {
	return u.GetKind() + " " + u.GetNamespace() + "/" + u.GetName()
}
