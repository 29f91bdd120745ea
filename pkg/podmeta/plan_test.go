package podmeta_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func selector(t *testing.T, text string) labels.Selector {
	t.Helper()
	s, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPlans(t *testing.T) {
	withLabels := data{"backfillLabels": "true"}
	for name, tc := range map[string]struct {
		policy                         data
		pod, admit, backfill, withheld string
		edit                           func(*podmeta.Input)
	}{
		"bare pod": {
			policy: withLabels,
			admit:  "@Y/app-id=yunikorn-ns-autogen applicationId=yunikorn-ns-autogen @Y/queue=root.default queue=root.default @Y/disable-state-aware=true",
		},
		"Spark":                           {pod: "spark-app-selector=s queue=q", admit: "@Y/app-id=s applicationId=s @Y/queue=q", backfill: "@Y/app-id=s @Y/queue=q"},
		"backfillLabels":                  {policy: withLabels, pod: "@Y/app-id=a queue=q", admit: "applicationId=a @Y/queue=q", backfill: "applicationId=a @Y/queue=q"},
		"conflicting and empty keys stay": {pod: "@Y/app-id=a applicationId=b @Y/queue= queue=q"},
		"illegal label": {
			pod: "@Y/app-id=" + strings.Repeat("a", 64) + " @Y/queue=root.users.kim@lab", withheld: "applicationId:IllegalLabelValue queue:IllegalLabelValue",
		},
		"yunikorn generates nothing": {policy: yunikorn},
		"yunikorn copies to labels":  {policy: yunikorn, pod: "@Y/app-id=a queue=q", admit: "Y/app-id=a applicationId=a Y/queue=q"},
		"yunikorn's UID slot is copied as written": {
			policy: yunikorn, pod: "applicationId=a-uniqueautogen", admit: "Y/app-id=a-uniqueautogen", edit: func(in *podmeta.Input) { in.Pod.UID = "u" },
		},
		"placeholder": {
			policy: withLabels, pod: "placeholder=true", admit: "@Y/app-id=a applicationId=a",
			edit: func(in *podmeta.Input) { in.Owner = &pod("spark-app-selector=a").ObjectMeta },
		},
		"selector": {
			policy: withLabels, pod: "@Y/app-id=a @Y/queue=q", admit: "applicationId=a", backfill: "applicationId=a", withheld: "queue:LeavesSelector",
			edit: func(in *podmeta.Input) { in.Selector = selector(t, "!queue,applicationId notin (b)") },
		},
		"unknown selector": {
			policy: withLabels, pod: "spark-app-selector=a queue=q", admit: "@Y/app-id=a @Y/queue=q", backfill: "@Y/app-id=a @Y/queue=q", withheld: "applicationId:SelectorUnknown",
			edit: func(in *podmeta.Input) {
				in.Pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Controller: new(true)}}
			},
		},
		"room for exactly one annotation": {
			pod: "applicationId=a queue=q", admit: "@Y/app-id=a", backfill: "@Y/app-id=a", withheld: "Y/queue:AnnotationsFull",
			edit: func(in *podmeta.Input) { in.TrimmedAnnotationBytes = 256<<10 - len(long("Y/app-ida")) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, in := policy(t, tc.policy), podmeta.Input{Pod: pod(tc.pod)}
			if tc.edit != nil {
				tc.edit(&in)
			}
			admit := p.Admit(in)
			if diff := cmp.Diff(changes(tc.admit), admit.Write); diff != "" {
				t.Errorf("Admit (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(changes(tc.backfill), p.Backfill(in).Write); diff != "" {
				t.Errorf("Backfill (-want +got):\n%s", diff)
			}
			var withheld []string
			for _, w := range admit.Withheld {
				withheld = append(withheld, fmt.Sprintf("%s:%s", w.Key.Key, w.Reason))
			}
			if got := strings.Join(withheld, " "); got != long(tc.withheld) {
				t.Errorf("withheld %q, want %q", got, tc.withheld)
			}
		})
	}
}

func TestDefaultPolicyOnlyReports(t *testing.T) {
	p, err := podmeta.Parse(nil, "")
	if err != nil {
		t.Fatal(err)
	}
	in := podmeta.Input{Pod: pod("applicationId=a spark-app-selector=b")}
	for _, plan := range []podmeta.Plan{p.Admit(in), p.Backfill(in)} {
		if !plan.Write.Empty() || plan.Proposed.Empty() || len(plan.Warnings) != 1 {
			t.Errorf("got %+v, want a proposal, one warning and no write", plan)
		}
	}
}

func TestWarnings(t *testing.T) {
	in := podmeta.Input{Pod: pod("@Y/app-id=\x1b" + strings.Repeat("a", 999) + " applicationId=b queue=q")}
	want := []string{
		long(`app-id is "\x1b` + strings.Repeat("a", 62) + `"... from annotation Y/app-id; ignoring label applicationId="b"`),
		long("queue comes from the legacy label queue; annotation Y/queue is read first"),
	}
	if diff := cmp.Diff(want, policy(t, data{"warnLegacyLabels": "true"}).Admit(in).Warnings); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestScope(t *testing.T) {
	for _, tc := range []struct {
		policy  data
		in, out string
	}{
		{nil, "ns kube-public", "kube-system own"},
		{data{"mode": "off"}, "", "ns"},
		{data{"includeNamespaces": "*"}, "ns", "kube-system own"},
		{data{"includeNamespaces": "kube-system, ml-?"}, "kube-system ml-1", "ns own ml-10"},
		{data{"includeNamespaces": "- ml-*\n", "excludeNamespaces": "*-dev"}, "ml-a", "ml-dev ns"},
		{data{"excludeNamespaces": "a"}, "ns", "a kube-system"},
		{data{"includeNamespaceSelector": "name in (a,b,own)", "excludeNamespaceSelector": "name=b"}, "a", "b c own"},
		{data{"excludeNamespaceSelector": "name=b"}, "a", "b unknown"},
		{data{"rules": "[{name: r, sources: [{namespaceAnnotation: q}]}]"}, "a", "unknown"},
		{data{"schedulerNames": "yunikorn"}, "", "ns"},
		{data{"schedulerNames": "[yunikorn, default-scheduler]"}, "ns", ""},
	} {
		p := policy(t, tc.policy)
		for covered, namespaces := range map[bool]string{true: tc.in, false: tc.out} {
			for _, namespace := range strings.Fields(namespaces) {
				in := podmeta.Input{Pod: pod("queue=q"), Namespace: namespace}
				if namespace != "unknown" {
					in.NamespaceMeta = &pod("name=" + namespace).ObjectMeta
				}
				for _, plan := range []podmeta.Plan{p.Admit(in), p.Backfill(in)} {
					if (plan.Skip == "") != covered || plan.Write.Empty() == covered {
						t.Errorf("%v, namespace %s: got %+v, want covered=%v", tc.policy, namespace, plan, covered)
					}
				}
			}
		}
	}
}

func TestBackfillLeavesPodsAlone(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod){
		"mirror":      func(p *corev1.Pod) { p.Annotations = data{corev1.MirrorPodAnnotationKey: ""} },
		"terminating": func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} },
		"succeeded":   func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded },
		"failed":      func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed },
	} {
		in := podmeta.Input{Pod: pod("queue=q")}
		edit(in.Pod)
		if plan := policy(t, nil).Backfill(in); plan.Skip == "" || !plan.Write.Empty() {
			t.Errorf("%s: got %+v, want a skip", name, plan)
		}
	}
}

func TestSetSchedulerName(t *testing.T) {
	for _, tc := range []struct{ setting, scheduler, node, want string }{
		{"", "default-scheduler", "", ""},
		{"yunikorn", "default-scheduler", "", "yunikorn"},
		{"yunikorn", "", "", "yunikorn"},
		{"yunikorn", "volcano", "", ""},
		{"yunikorn", "default-scheduler", "node-1", ""},
	} {
		p, in := policy(t, data{"setSchedulerName": tc.setting}), podmeta.Input{Pod: pod("")}
		in.Pod.Spec = corev1.PodSpec{SchedulerName: tc.scheduler, NodeName: tc.node}
		if admit, backfill := p.Admit(in).Write.SchedulerName, p.Backfill(in).Write.SchedulerName; admit != tc.want || backfill != "" {
			t.Errorf("%+v: Admit sets %q and Backfill %q", tc, admit, backfill)
		}
	}
}
