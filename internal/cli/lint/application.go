package lint

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
	appv1beta1 "github.com/trimtab-dev/trimtab/pkg/apis/app/v1beta1"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

var (
	trimtabApplication = (&v1alpha1.Application{}).GetGroupVersionKind().GroupKind()
	sigApplication     = (&appv1beta1.Application{}).GetGroupVersionKind().GroupKind()
)

// meantKind also recognises an object of ours whose type is misspelled,
// which would otherwise pass unchecked as somebody else's object.
func meantKind(apiVersion, kind string) (schema.GroupKind, bool) {
	word := strings.TrimFunc(norm.NFKC.String(kind), func(r rune) bool { return !unicode.IsLetter(r) })
	group, isApplication := componentkind.Group(apiVersion), strings.EqualFold(word, "Application")
	switch {
	case group == sigApplication.Group, group == "apps.k8s.io" && isApplication:
		return sigApplication, true
	case group == trimtabApplication.Group:
		return schema.GroupKind{Group: group, Kind: word}, true
	}
	return schema.GroupKind{}, false
}

// application is what the checks read of either kind of Application, and of the other kinds.
type application struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Selector *metav1.LabelSelector `json:"selector"`

		ComponentKinds []metav1.GroupKind `json:"componentKinds"`
		AddOwnerRef    bool               `json:"addOwnerRef"`

		Kinds         []metav1.GroupKind `json:"kinds"`
		Namespaces    []string           `json:"namespaces"`
		ClusterScoped bool               `json:"clusterScoped"`
		Components    []struct{}         `json:"components"`

		TargetSelector   *metav1.LabelSelector `json:"targetSelector"`
		ResourceSelector *metav1.LabelSelector `json:"resourceSelector"`
	} `json:"spec"`
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
}

// newApplication takes the result of checkShape.
func newApplication(shaped any) (*application, error) {
	object, _ := shaped.(map[string]any)
	app := &application{}
	return app, runtime.DefaultUnstructuredConverter.FromUnstructured(object, app)
}

// sig reports whether this is an app.k8s.io Application.
func (a *application) sig() bool { return a.APIVersion == appv1beta1.SchemeGroupVersion.String() }

func (c *checker) checkMetadata(app *application) {
	meta, name := app.Metadata, path{"metadata", "name"}
	if meta.Name != "" {
		c.invalid(name, validation.IsDNS1123Subdomain(meta.Name)...)
	} else if meta.GenerateName == "" && !c.explained[name.String()] {
		c.add(name, MissingField, Error, "is required")
	}
	if meta.Namespace != "" {
		c.invalid(path{"metadata", "namespace"}, validation.IsDNS1123Label(meta.Namespace)...)
	}
	c.checkLabels(path{"metadata", "labels"}, meta.Labels)
}

func (c *checker) checkLabels(at path, set map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		c.invalid(at.child(key), append(validation.IsQualifiedName(key), validation.IsValidLabelValue(set[key])...)...)
	}
}

func picksNothing(s *metav1.LabelSelector) bool {
	return s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0
}

// checkSelector returns the selector if it is valid and picks anything.
func (c *checker) checkSelector(at path, s *metav1.LabelSelector) (labels.Selector, bool) {
	if picksNothing(s) {
		return nil, false
	}
	c.checkLabels(at.child("matchLabels"), s.MatchLabels)
	for i, r := range s.MatchExpressions {
		c.checkRequirement(at.child("matchExpressions", strconv.Itoa(i)), r)
	}
	selector, err := metav1.LabelSelectorAsSelector(s)
	return selector, err == nil
}

func (c *checker) checkRequirement(at path, r metav1.LabelSelectorRequirement) {
	if c.explained[at.String()] {
		return
	}
	c.invalid(at.child("key"), validation.IsQualifiedName(r.Key)...)
	for i, value := range r.Values {
		c.invalid(at.child("values", strconv.Itoa(i)), validation.IsValidLabelValue(value)...)
	}
	switch r.Operator {
	case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
		if len(r.Values) == 0 {
			c.invalid(at.child("values"), "In and NotIn need values")
		}
	case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			c.invalid(at.child("values"), "Exists and DoesNotExist take no values")
		}
	default:
		c.invalid(at.child("operator"), "must be In, NotIn, Exists or DoesNotExist")
	}
}
