package operations

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/cli/demo"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

const (
	alertsFile    = "../../config/monitoring/alerts.yaml"
	dashboardFile = "../../config/monitoring/dashboard.json"
	scrapeFile    = "../../config/monitoring/scrape.yaml"
	casesFile     = "testdata/alerts_test.yaml"
)

func load[T any](t *testing.T, path string) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(content, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

type rule struct {
	Alert, Expr string
	Annotations struct{ Summary string }
}

func rules(t *testing.T) (all []rule) {
	for _, group := range load[struct{ Groups []struct{ Rules []rule } }](t, alertsFile).Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func TestAlertsPassPromtool(t *testing.T) {
	for _, args := range [][]string{{"check", "rules", alertsFile}, {"test", "rules", casesFile}} {
		if out, err := exec.CommandContext(t.Context(), tool(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

func TestEachAlertHasItsCasesAndItsAdvice(t *testing.T) {
	type check struct {
		Alertname string
		Alerts    []struct{} `json:"exp_alerts"`
	}
	cases := load[struct {
		Tests []struct {
			Checks []check `json:"alert_rule_test"`
		}
	}](t, casesFile)
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range cases.Tests {
		for _, c := range test.Checks {
			firing[c.Alertname], quiet[c.Alertname] = firing[c.Alertname] || len(c.Alerts) > 0, quiet[c.Alertname] || len(c.Alerts) == 0
		}
	}
	page, err := os.ReadFile("../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules(t) {
		if advised := strings.Contains(string(page), "| `"+r.Alert+"` |"); !firing[r.Alert] || !quiet[r.Alert] || !advised {
			t.Errorf("%s: a firing case: %t; a quiet case: %t; a row in docs/metrics.md: %t", r.Alert, firing[r.Alert], quiet[r.Alert], advised)
		}
	}
}

func TestThePodMonitorLabelsAsTheScrapeConfigurationDoes(t *testing.T) {
	monitor := load[struct {
		Spec struct {
			Selector            struct{ MatchLabels map[string]string }
			PodMetricsEndpoints []struct {
				Port        string
				Relabelings []map[string]any
			}
		}
	}](t, "../../config/monitoring/podmonitor.yaml").Spec
	endpoint, want := monitor.PodMetricsEndpoints[0], relabelling(t)
	if got := monitor.Selector.MatchLabels["app.kubernetes.io/name"] + ";" + endpoint.Port; got != want[0]["regex"] {
		t.Errorf("it selects %s, want %s", got, want[0]["regex"])
	}
	snake := strings.NewReplacer("Label", "_label")
	var got []map[string]any
	for _, rule := range endpoint.Relabelings {
		got = append(got, map[string]any{})
		for key, value := range rule {
			got[len(got)-1][snake.Replace(key)] = value
		}
	}
	if diff := cmp.Diff(want[1:], got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

var (
	selectors = regexp.MustCompile(`\b(?:trimtab|process|go)_\w+(?:\{[^}]*\})?`)
	groupings = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	matchers  = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"`)
	templates = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
	// variables does Grafana's part, with All chosen.
	variables = strings.NewReplacer("$__rate_interval", "5m", "$job", "(trimtab-controller|trimtab-webhook)", "$instance", ".+", "$controller", ".+")
)

// names checks that each selector of an expression matches something, and that those series have the labels that the
// expression and its text name. Prometheus itself takes a misspelt label for an empty one.
func (p prometheus) names(expr, text string) error {
	var labels []string
	for _, found := range slices.Concat(groupings.FindAllStringSubmatch(expr, -1), matchers.FindAllStringSubmatch(expr, -1), templates.FindAllStringSubmatch(text, -1)) {
		labels = append(labels, strings.Split(found[1], ", ")...)
	}
	named := selectors.FindAllString(expr, -1)
	if len(named) == 0 {
		return errors.New("it names no series")
	}
	present := map[string]bool{}
	for _, selector := range named {
		series, err := p.query(selector)
		if err != nil {
			return err
		}
		for label := range series[0] {
			present[label] = true
		}
	}
	if missing := slices.DeleteFunc(labels, func(label string) bool { return present[label] }); len(missing) > 0 {
		return fmt.Errorf("no series has the labels %v", missing)
	}
	return nil
}

func TestEveryQueryHasDataFromTheDemo(t *testing.T) {
	program := tool(t, "prometheus")
	c := home(t)
	p := startPrometheus(c, program)
	c.Must(demo.Run(t.Context(), shared, io.Discard))
	unplugged.Store(true)
	c.Apply(admin.Namespace("faults"), admin.Trimtab("ComponentDefinition", "faults/unstored", `schematic: {cue: {template: "output: {}"}}`))
	defer func() {
		unplugged.Store(false)
		c.Ready("componentdefinitions faults/unstored")
	}()

	dashboard := load[struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title, Type string
			Targets     []struct {
				Expr, LegendFormat string
				Instant            bool
			}
		}
	}](t, dashboardFile)
	for _, v := range dashboard.Templating.List {
		if v.Type == "query" {
			selector := strings.TrimSuffix(strings.TrimPrefix(variables.Replace(v.Query), "label_values("), ", "+v.Name+")")
			clustertest.Eventually(t, "the variable "+v.Name, func() error {
				_, err := p.query(selector)
				return errors.Join(err, p.names(selector, "{{"+v.Name+"}}"))
			})
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			if panel.Type == "stat" && !target.Instant {
				t.Errorf("the panel %s asks for a range, and so goes on showing the last number after its series have ended", panel.Title)
			}
			expr := variables.Replace(target.Expr)
			clustertest.Eventually(t, "the panel "+panel.Title, func() error {
				series, err := p.query(expr)
				for _, legend := range templates.FindAllStringSubmatch(target.LegendFormat, -1) {
					if err == nil && series[0][legend[1]] == "" {
						err = fmt.Errorf("the result lacks the legend's label %s", legend[1])
					}
				}
				return errors.Join(err, p.names(expr, ""))
			})
		}
	}
	for _, r := range rules(t) {
		clustertest.Eventually(t, "the alert "+r.Alert, func() error { return p.names(r.Expr, r.Annotations.Summary) })
	}

	clustertest.Eventually(t, "the fault to be noticed, in a process that is otherwise well", func() error {
		var data struct {
			Groups []struct {
				Rules []struct{ Name, Health, State, LastError string }
			}
		}
		c.Must(p.get("rules", &data))
		for _, r := range data.Groups[0].Rules {
			// These two depend on how busy the machine is, and on how many requests the demo took.
			either := r.Name == "TrimtabAdmissionSlow" || r.Name == "TrimtabAPIErrors"
			if r.Health != "ok" || !either && (r.State == "pending") != (r.Name == "TrimtabReconcileErrors") || r.State == "firing" {
				return fmt.Errorf("%+v", r)
			}
		}
		return nil
	})
}
