package operations

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// tool finds one of Prometheus's programs.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("TRIMTAB_NEED_PROMETHEUS") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("needs %s on PATH, as from Debian's package prometheus", name)
	}
	return path
}

// prometheus is a server that scrapes the stack's programs, and evaluates the shipped rules.
type prometheus struct {
	cluster
	address string
}

// relabelling is that of the shipped scrape configuration.
func relabelling(t *testing.T) []map[string]any {
	return load[struct {
		Jobs []struct {
			Relabelling []map[string]any `json:"relabel_configs"`
		} `json:"scrape_configs"`
	}](t, scrapeFile).Jobs[0].Relabelling
}

// discovered is what Kubernetes discovery, which Debian's Prometheus lacks, would give for a pod of each shipped
// Deployment: a target for each port. The addresses are those of the stack's programs.
func (c cluster) discovered() (targets []map[string]any) {
	unfit := regexp.MustCompile(`\W`)
	for _, p := range c.Stack.Programs {
		deployment, err := c.Kube.AppsV1().Deployments(stack.Namespace).Get(c.Context(), p.Name, metav1.GetOptions{})
		c.Must(err)
		for _, port := range deployment.Spec.Template.Spec.Containers[0].Ports {
			labels := map[string]string{
				"cluster": "local", "__meta_kubernetes_namespace": stack.Namespace,
				"__meta_kubernetes_pod_name": "pod-of-" + p.Name, "__meta_kubernetes_pod_container_port_name": port.Name,
			}
			for key, value := range deployment.Spec.Template.Labels {
				labels["__meta_kubernetes_pod_label_"+unfit.ReplaceAllString(key, "_")] = value
			}
			address := p.Probes
			if port.Name == "metrics" {
				address = p.Metrics
			}
			targets = append(targets, map[string]any{"targets": []string{address}, "labels": labels})
		}
	}
	return targets
}

func startPrometheus(c cluster, program string) prometheus {
	dir := c.TempDir()
	rules, err := filepath.Abs(alertsFile)
	c.Must(err)
	config, err := yaml.Marshal(map[string]any{
		"global":         map[string]string{"scrape_interval": "500ms", "evaluation_interval": "500ms"},
		"rule_files":     []string{rules},
		"scrape_configs": []map[string]any{{"job_name": "trimtab", "relabel_configs": relabelling(c.T), "static_configs": c.discovered()}},
	})
	c.Must(err)
	c.Must(os.WriteFile(filepath.Join(dir, "prometheus.yaml"), config, 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	c.Must(err)
	server := exec.CommandContext(c.Context(), program, "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	server.Dir, server.Stderr = dir, log
	c.Must(server.Start())
	// The end of the test's context kills it.
	c.Cleanup(func() { _, _ = server.Wait(), log.Close() })

	p := prometheus{cluster: c}
	listening := regexp.MustCompile(`msg="Listening on".* address=(\S+)`)
	clustertest.Eventually(c.T, "Prometheus to scrape both programs", func() error {
		text, err := os.ReadFile(log.Name())
		c.Must(err)
		found := listening.FindSubmatch(text)
		if found == nil {
			return fmt.Errorf("its log is:\n%s", text)
		}
		p.address = string(found[1])
		_, err = p.query(`count(up) == 2 and sum(up{job=~"trimtab-(controller|webhook)", instance=~"pod-of-.+"}) == 2`)
		return err
	})
	return p
}

func (p prometheus) get(path string, data any) error {
	text, err := stack.Fetch(p.Context(), p.address, "/api/v1/"+path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), &struct{ Data any }{data})
}

// query returns the labels of each series that has a number. It is an error if there is none.
func (p prometheus) query(expr string) (series []map[string]string, err error) {
	var data struct {
		Result []struct {
			Metric map[string]string
			Value  [2]any
		}
	}
	if err := p.get("query?query="+url.QueryEscape(expr), &data); err != nil {
		return nil, err
	}
	for _, r := range data.Result {
		if r.Value[1] != "NaN" {
			series = append(series, r.Metric)
		}
	}
	if len(series) == 0 {
		return nil, fmt.Errorf("%s gives no data", expr)
	}
	return series, nil
}
