package settings

import (
	"net/url"
	"strings"
	"testing"
)

func TestHosts(t *testing.T) {
	s, err := Parse(map[string]string{"chart-hosts": "Charts.example, *.mirror.example\r\n  one.example:443\n[::1]:8080\n", "_example": "x"})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"https://charts.example/a":             true,
		"http://CHARTS.example:8080":           true,
		"https://eu.mirror.example":            true,
		"oci://one.example/charts":             true,
		"http://[::1]:8080":                    true,
		"http://one.example":                   false,
		"https://mirror.example":               false,
		"https://charts.example.other":         false,
		"https://charts.example@other.example": false,
	} {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.ChartHosts.CheckURL(u); (err == nil) != want {
			t.Errorf("%s: got %v, want allowed = %t", address, err, want)
		}
	}
}

func TestDefaults(t *testing.T) {
	s, err := Parse(nil)
	if err != nil {
		t.Fatal(err)
	}
	if s.ChartHosts.Check("a") == nil || s.TargetHosts.Check("a") != nil || s.ServiceAccounts.Check("a") != nil {
		t.Errorf("got %+v, want no chart host, and every Target and account", s)
	}
	if s, _ = Parse(map[string]string{"service-accounts": ""}); s.ServiceAccounts.Check("a") == nil {
		t.Error("an empty list allows an account")
	}
}

func TestMistakes(t *testing.T) {
	for key, want := range map[string]string{"chartHosts": `unknown key "chartHosts"`, "chart-hosts": "has a slash"} {
		if _, err := Parse(map[string]string{key: "https://charts.example"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", key, err, want)
		}
	}
}

func TestRenderLimits(t *testing.T) {
	s, err := Parse(map[string]string{"render-memory": " 1Gi\n", "render-cpu-time": "2s", "render-objects": "7"})
	want := DefaultRenderLimits()
	want.Memory, want.CPU, want.Objects = 1<<30, 2e9, 7
	if err != nil || s.Render != want {
		t.Errorf("got %+v, %v, want %+v", s.Render, err, want)
	}
	for key, text := range map[string]string{"render-memory": "256", "render-cpu-time": "5", "render-workers": "1", "render-cache": "lots"} {
		if _, err := Parse(map[string]string{key: text}); err == nil || !strings.Contains(err.Error(), key+": ") {
			t.Errorf("%s: %s: got %v, want an error that names the key", key, text, err)
		}
	}
}
