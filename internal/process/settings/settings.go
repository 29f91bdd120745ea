// Package settings reads the ConfigMap in which the operator limits what Applications and Targets may do.
package settings

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Name is the ConfigMap's, in the system namespace.
const Name = "config-applications"

// Settings is the ConfigMap, parsed.
type Settings struct {
	// ChartHosts may be asked for charts. The default is none.
	ChartHosts Allowed
	// TargetHosts may be a Target's server. The default is all, but see [Allowed.CheckAddress].
	TargetHosts Allowed
	// ServiceAccounts are the names that an Application may act as. The default is all.
	ServiceAccounts Allowed
	// Render bounds what templates may use.
	Render RenderLimits
}

// Watch follows the ConfigMap. Call it in a constructor.
func Watch(ctx context.Context) (watch.Setting[Settings], error) {
	return watch.NewSetting(ctx, Name, Parse)
}

// Parse reads the ConfigMap's data. An unknown key is an error, since a misspelt limit would be none, unless it begins
// with an underscore.
func Parse(data map[string]string) (Settings, error) {
	s := Settings{
		ChartHosts:      Allowed{Key: "chart-hosts"},
		TargetHosts:     Allowed{Key: "target-hosts", Patterns: []string{"*"}},
		ServiceAccounts: Allowed{Key: "service-accounts", Patterns: []string{"*"}},
		Render:          DefaultRenderLimits(),
	}
	lists := []*Allowed{&s.ChartHosts, &s.TargetHosts, &s.ServiceAccounts}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if strings.HasPrefix(key, "_") {
			continue
		}
		if known, err := s.Render.set(key, data[key]); err != nil {
			return Settings{}, err
		} else if known {
			continue
		}
		i := slices.IndexFunc(lists, func(a *Allowed) bool { return a.Key == key })
		if i < 0 {
			return Settings{}, fmt.Errorf("unknown key %q: the keys are chart-hosts, target-hosts, service-accounts, %s", key, renderKeys)
		}
		lists[i].Patterns = strings.FieldsFunc(strings.ToLower(data[key]), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		for _, pattern := range lists[i].Patterns {
			if strings.Contains(pattern, "/") {
				return Settings{}, fmt.Errorf("%s: %q has a slash: write a name or HOST[:PORT], with * for any text", key, pattern)
			}
		}
	}
	return s, nil
}

// Allowed is one key's list of patterns, in which * stands for any text.
type Allowed struct {
	Key      string
	Patterns []string
}

// literal leaves * as the only special character of a pattern, so that [::1] means itself.
var literal = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `?`, `\?`)

func (a Allowed) has(name string) bool {
	return slices.ContainsFunc(a.Patterns, func(pattern string) bool {
		matched, _ := path.Match(literal.Replace(pattern), strings.ToLower(name))
		return matched
	})
}

// Check says why a name is not allowed.
func (a Allowed) Check(name string) error {
	if a.has(name) {
		return nil
	}
	return fmt.Errorf("%q is not allowed: the operator can add it to %s in the ConfigMap %s of the system namespace", name, a.Key, Name)
}

// CheckURL says why a URL's host is not allowed. A pattern with no port allows every port.
func (a Allowed) CheckURL(u *url.URL) error {
	if a.has(u.Hostname()) || a.has(HostPort(u)) {
		return nil
	}
	return a.Check(u.Host)
}

// HostPort returns a URL's HOST:PORT, with its scheme's port if it names none.
func HostPort(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}
