package podmeta_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func summary(v podmeta.Value) string {
	text := fmt.Sprintf("%s <- %s", v.Value, v.Source)
	if v.Legacy {
		text += " (legacy)"
	}
	for _, c := range v.Conflicts {
		text += fmt.Sprintf(", not %s=%s", c.Source, c.Value)
	}
	return text
}

func TestResolve(t *testing.T) {
	const (
		id, queue, state = podmeta.RuleAppID, podmeta.RuleQueue, podmeta.RuleDisableStateAware
		allIDs           = "@Y/app-id=a Y/app-id=b applicationId=c spark-app-selector=d"
		unresolved       = " <- "
	)
	for _, tc := range []struct {
		policy                 data
		pod, owner, rule, want string
	}{
		{pod: allIDs, rule: id, want: "a <- annotation Y/app-id, not label Y/app-id=b, not label applicationId=c, not label spark-app-selector=d"},
		{policy: yunikorn, pod: allIDs, rule: id, want: "b <- label Y/app-id, not annotation Y/app-id=a, not label applicationId=c, not label spark-app-selector=d"},
		{pod: "@Y/app-id= applicationId=c spark-app-selector=c", rule: id, want: "c <- label applicationId (legacy)"},
		{rule: id, want: "yunikorn-ns-autogen <- generated"},
		{pod: "@Y/queue=a Y/queue=b queue=a", rule: queue, want: "a <- annotation Y/queue, not label Y/queue=b"},
		{policy: yunikorn, pod: "@Y/queue=a Y/queue=b", rule: queue, want: "b <- label Y/queue, not annotation Y/queue=a"},
		{rule: queue, want: "root.default <- default"},
		{policy: data{"defaultQueue": "root.x"}, rule: queue, want: "root.x <- default"},
		{policy: data{"defaultQueue": ""}, rule: queue, want: unresolved},
		{policy: yunikorn, rule: queue, want: unresolved},
		{policy: yunikorn, rule: state, want: unresolved},
		{rule: state, want: "true <- generated"},
		{pod: "applicationId=a", rule: state, want: unresolved},
		{pod: "disableStateAware=false", rule: state, want: "false <- label disableStateAware (legacy)"},
		{pod: "@Y/disable-state-aware=1 disableStateAware=True", rule: state, want: "true <- annotation Y/disable-state-aware"},
		{pod: "@Y/disable-state-aware=maybe disableStateAware=true", rule: state, want: "false <- annotation Y/disable-state-aware"},
		{pod: "@Y/disable-state-aware= disableStateAware=true", rule: state, want: "false <- annotation Y/disable-state-aware"},
		{pod: "@Y/disable-state-aware=false disableStateAware=true", rule: state, want: "false <- annotation Y/disable-state-aware, not label disableStateAware=true"},
		{pod: "@Y/disable-state-aware=", rule: state, want: "false <- annotation Y/disable-state-aware"},
		{pod: "placeholder=true", rule: id, want: unresolved},
		{pod: "@Y/placeholder=true", owner: "x=y", rule: queue, want: unresolved},
		{pod: "@internal.Y/placeholder=true", owner: "x=y", rule: id, want: unresolved},
		{pod: "placeholder=true", owner: "@Y/queue=a queue=b", rule: queue, want: "a <- owner annotation Y/queue"},
		{pod: "placeholder=true queue=own", owner: "@Y/queue=a", rule: queue, want: "own <- label queue (legacy)"},
		{pod: "placeholder=false", owner: "queue=a", rule: queue, want: "root.default <- default"},
		{policy: data{"rules": "[{name: queue, sources: [{label: q}, {namespaceAnnotation: q}]}]"}, pod: "queue=a", rule: queue, want: "shared <- namespaceAnnotation q"},
	} {
		in := podmeta.Input{Pod: pod(tc.pod), NamespaceMeta: &pod("@q=shared").ObjectMeta}
		if tc.owner != "" {
			in.Owner = &pod(tc.owner).ObjectMeta
		}
		if got := summary(policy(t, tc.policy).Resolve(in).Get(tc.rule)); got != long(tc.want) {
			t.Errorf("%v, pod %q, %s:\n got %s\nwant %s", tc.policy, tc.pod, tc.rule, got, long(tc.want))
		}
	}
}

func TestOwnerMustBeTheReferencedPod(t *testing.T) {
	in := podmeta.Input{Pod: pod("placeholder=true"), Owner: &pod("queue=a").ObjectMeta}
	in.Pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "driver", UID: "first"}}
	in.Owner.UID = "second"
	if got := policy(t, nil).Resolve(in).Get(podmeta.RuleQueue).Value; got != "" {
		t.Errorf("inherited %q from a namesake", got)
	}
}

func TestGeneratedIDsAreLegalAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, tc := range []struct{ unique, nonce string }{{"false", ""}, {"true", "one"}, {"true", "two"}} {
		for length := 1; length <= 63; length++ {
			in := podmeta.Input{Pod: pod(""), Namespace: strings.Repeat("n", length), Nonce: tc.nonce}
			id := policy(t, data{"uniqueIDs": tc.unique}).Resolve(in).Get(podmeta.RuleAppID).Value
			if id == "" || seen[id] || len(validation.IsValidLabelValue(id)) > 0 {
				t.Errorf("%+v, namespace of %d: %q is empty, repeated or illegal", tc, length, id)
			}
			seen[id] = true
		}
	}
	if got := policy(t, data{"uniqueIDs": "true"}).Resolve(podmeta.Input{Pod: pod("")}).Get(podmeta.RuleAppID).Value; got != "" {
		t.Errorf("with nothing unique to go on, got %q", got)
	}
}

func TestYuniKornsOwnIDs(t *testing.T) {
	namespace := strings.Repeat("n", 50)
	for _, tc := range []struct{ unique, pod, want string }{
		{"false", "", "yunikorn-" + namespace + "-aut"},
		{"true", "", namespace[:26] + "-uid"},
		{"false", "applicationId=a-uniqueautogen", "a-uid"},
	} {
		in := podmeta.Input{Pod: pod(tc.pod), Namespace: namespace}
		in.Pod.UID = "uid"
		if got := policy(t, data{"preset": "yunikorn", "uniqueIDs": tc.unique}).Resolve(in).Get(podmeta.RuleAppID).Value; got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
