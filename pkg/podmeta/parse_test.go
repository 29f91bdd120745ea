package podmeta_test

import (
	"errors"
	"strings"
	"testing"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func TestParseNamesTheFault(t *testing.T) {
	rule := func(fields string) string { return "[{name: r, sources: [{label: a}], " + fields + "}]" }
	for _, tc := range []struct {
		key, value, want string
		with             data
	}{
		{key: "excludeNamespace", value: "a", want: "unknown; the keys are"},
		{key: "Mode", value: "off", want: "unknown"},
		{key: "mode", value: "enforced", want: `"enforced" is not one of`},
		{key: "mode", want: "is not one of"},
		{key: "preset", value: "unicorn", want: `"unicorn"`},
		{key: "preset", value: "none", want: "needs rules"},
		{key: "backfillLabels", value: "ture", want: `"ture"`},
		{key: "backfillRate", value: "0", want: "from 0.01 to 1000"},
		{key: "backfillRate", value: "NaN", want: `"NaN"`},
		{key: "schedulerNames", want: "is empty"},
		{key: "schedulerNames", value: "YuniKorn", want: `"YuniKorn"`},
		{key: "includeNamespaces", value: "[]", want: "is empty"},
		{key: "includeNamespaces", value: "# a\n", want: "is empty"},
		{key: "includeNamespaceSelector", value: " ", want: "is empty"},
		{key: "excludeNamespaceSelector", value: "team: ml", want: "not a label selector"},
		{key: "excludeNamespaces", value: "^kube-.*", want: `"^kube-.*"`},
		{key: "excludeNamespaces", value: "a;b", want: `"a;b"`},
		{key: "excludeNamespaces", value: "- a\n---\n- b", want: "more text"},
		{key: "defaultQueue", value: `""`, want: "not a queue name"},
		{key: "defaultQueue", value: "root.a", with: yunikorn, want: "applies only"},
		{key: "setSchedulerName", value: "a", with: data{"schedulerNames": "a"}, want: "must list both"},
		{key: "rules", value: strings.Repeat("#", 65<<10), want: "limit of 64 KiB"},
		{key: "rules", value: "name: r", want: "cannot use a map as a list of rules"},
		{key: "rules", value: "[{name: r}]", want: "sources is empty"},
		{key: "rules", value: "[{name: r, sources: [{label: a, annotation: b}]}]", want: "exactly one"},
		{key: "rules", value: "[{name: r, sources: [{label: a/b/c}]}]", want: `"a/b/c" is not a valid label key`},
		{key: "rules", value: "[&r {name: r, sources: [{label: a}]}, *r]", want: "two rules"},
		{key: "rules", value: rule("Fill: []"), want: `unknown field "Fill"`},
		{key: "rules", value: rule("name: s"), want: "already defined"},
		{key: "rules", value: rule("fill: [{namespaceAnnotation: a}]"), want: `unknown field "namespaceAnnotation"`},
		{key: "rules", value: rule("fill: [{label: spark-app-selector}]"), want: `rule "app-id" also uses`},
		{key: "rules", value: rule("fill: [{label: placeholder}]"), want: "cannot be filled"},
		{key: "rules", value: rule("generate: '{name}'"), want: "only {namespace}"},
		{key: "rules", value: rule("generate: x, fill: [{label: b}]"), want: "must be a source too"},
		{key: "rules", value: rule("generate: x, default: z"), want: "at most one"},
		{key: "rules", value: rule("boolean: true, default: z"), want: "not true or false"},
		{key: "rules", value: rule("boolean: true, trueIfGenerated: id"), want: "no earlier rule"},
	} {
		settings := data{tc.key: tc.value}
		for key, value := range tc.with {
			settings[key] = value
		}
		p, err := podmeta.Parse(settings, "")
		if keyErr, ok := errors.AsType[*podmeta.KeyError](err); p != nil || !ok || keyErr.Key != tc.key || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: %.60q: got %v, want %s", tc.key, tc.value, err, tc.want)
		}
	}
}

func TestVersionFollowsMeaning(t *testing.T) {
	seen := map[string]bool{}
	for _, alike := range [][]data{
		{nil, {"_example": "mode: nonsense"}, {"preset": "annotations-first\n", "defaultQueue": "root.default", "rules": "[]", "excludeNamespaces": ""}},
		{{"excludeNamespaces": "a,b"}, {"excludeNamespaces": "# why\n- b\n- a\n"}},
		{{"includeNamespaces": "a,b"}},
		{{"includeNamespaceSelector": "a=b,c"}, {"includeNamespaceSelector": "c, a = b"}},
		{{"defaultQueue": ""}},
		{{"mode": "off"}},
		{yunikorn},
		{{"rules": "[{name: r, sources: [{label: a}]}]"}, {"rules": "- name: r\n  fill: []\n  sources:\n  - label: a"}},
		{{"rules": "[{name: r, sources: [{annotation: a}]}]"}},
	} {
		version := policy(t, alike[0]).Version()
		if seen[version] {
			t.Errorf("%v repeats version %s", alike[0], version)
		}
		seen[version] = true
		for _, settings := range alike[1:] {
			if got := policy(t, settings).Version(); got != version {
				t.Errorf("%v has version %s, want %s", settings, got, version)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("rules", ownRules)
	f.Add("rules", "- {name: r, sources: [{label: a}], generate: 'x-{namespace}', fill: [{label: a}]}")
	f.Add("includeNamespaces", "[n*, kube-*]")
	f.Add("excludeNamespaceSelector", "a in (b), !c")
	f.Add("defaultQueue", "root.kim@lab")
	f.Add("backfillRate", "1e2")
	f.Fuzz(func(t *testing.T, key, value string) {
		p, err := podmeta.Parse(data{"mode": "enforce", key: value}, "")
		if err != nil {
			if _, ok := errors.AsType[*podmeta.KeyError](err); !ok || p != nil {
				t.Fatalf("got %v, %v; want only a KeyError", p, err)
			}
			return
		}
		in := podmeta.Input{Pod: pod("a=b"), NamespaceMeta: &pod("@team=ml").ObjectMeta, Nonce: "first"}
		after := applied(in, p.Admit(in))
		if again, errs := p.Admit(after).Write, metav1validation.ValidateLabels(after.Pod.Labels, nil); !again.Empty() || len(errs) > 0 {
			t.Fatalf("a second invocation writes %+v; label errors: %v", again, errs)
		}
		in.Namespace = "kube-system"
		if p.Admit(in).Skip == "" && !strings.Contains(value, "kube-system") {
			t.Fatal("kube-system is covered without being named")
		}
	})
}
