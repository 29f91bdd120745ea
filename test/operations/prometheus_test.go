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

	"github.com/trimtab-dev/trimtab/internal/stack"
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

func startPrometheus(c cluster, program string) prometheus {
	dir := c.TempDir()
	rules, err := filepath.Abs(alertsFile)
	c.must(err)
	config := fmt.Sprintf("global: {scrape_interval: 500ms, evaluation_interval: 500ms}\nrule_files: [%q]\nscrape_configs:\n", rules)
	for _, p := range c.stack.Programs {
		config += fmt.Sprintf("- {job_name: %s, static_configs: [{targets: [%q], labels: {cluster: local, namespace: %s}}]}\n", p.Name, p.Metrics, stack.Namespace)
	}
	c.must(os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	c.must(err)
	server := exec.CommandContext(c.Context(), program, "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	server.Dir, server.Stderr = dir, log
	c.must(server.Start())
	// The end of the test's context kills it.
	c.Cleanup(func() { _, _ = server.Wait(), log.Close() })

	p := prometheus{cluster: c}
	listening := regexp.MustCompile(`msg="Listening on".* address=(\S+)`)
	clustertest.Eventually(c.T, "Prometheus to scrape both programs", func() error {
		text, err := os.ReadFile(log.Name())
		c.must(err)
		found := listening.FindSubmatch(text)
		if found == nil {
			return fmt.Errorf("its log is:\n%s", text)
		}
		p.address = string(found[1])
		_, err = p.query("sum(up) == 2")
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
