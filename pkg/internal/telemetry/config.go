package telemetry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"knative.dev/pkg/observability/metrics"
	"knative.dev/pkg/observability/tracing"
)

const (
	defaultInterval = time.Minute
	minInterval     = 100 * time.Millisecond
)

// Config is a parsed config-observability ConfigMap. The zero value sends nothing.
type Config struct {
	Metrics metrics.Config
	Tracing tracing.Config
}

// Parse reads the metrics-* and tracing-* keys of Knative's config-observability, and ignores other keys and empty
// values. An OTLP endpoint without a scheme uses TLS, as in Knative, and an HTTP one without a path gets the standard
// path. The export interval is 100 ms at least. An error names the keys and values of the signal at fault.
func Parse(data map[string]string) (Config, error) {
	var config Config
	var err error
	keys := section(data, "metrics-")
	if config.Metrics, err = parseMetrics(keys); err != nil {
		return Config{}, blame(keys, err)
	}
	keys = section(data, "tracing-")
	if config.Tracing, err = parseTracing(keys); err != nil {
		return Config{}, blame(keys, err)
	}
	return config, nil
}

func (c Config) withDefaults() Config {
	c.Metrics.Protocol = cmp.Or(c.Metrics.Protocol, metrics.ProtocolNone)
	c.Metrics.ExportInterval = cmp.Or(c.Metrics.ExportInterval, defaultInterval)
	c.Tracing.Protocol = cmp.Or(c.Tracing.Protocol, tracing.ProtocolNone)
	return c
}

func parseMetrics(keys map[string]string) (metrics.Config, error) {
	config, err := metrics.NewFromMap(keys)
	switch {
	case err != nil:
	case config.ExportInterval != 0 && config.ExportInterval < minInterval:
		err = fmt.Errorf("the export interval must be at least %s", minInterval)
	case config.Endpoint == "":
	case config.Protocol == metrics.ProtocolPrometheus:
		_, _, err = net.SplitHostPort(config.Endpoint)
	default:
		config.Endpoint, err = collectorURL(config.Protocol, config.Endpoint, "/v1/metrics")
	}
	return config, err
}

func parseTracing(keys map[string]string) (tracing.Config, error) {
	config, err := tracing.NewFromMap(keys)
	switch {
	case err != nil:
	case math.IsNaN(config.SamplingRate):
		err = errors.New("the sampling rate must be between 0 and 1")
	case config.Endpoint != "":
		config.Endpoint, err = collectorURL(config.Protocol, config.Endpoint, "/v1/traces")
	}
	return config, err
}

// collectorURL checks an endpoint, because the exporters answer a bad one by sending to their default address.
func collectorURL(protocol, endpoint, standardPath string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("the endpoint must be host:port, or an http or https URL")
	}
	if protocol == metrics.ProtocolHTTPProtobuf && u.Path == "" {
		u.Path = standardPath
	}
	return u.String(), nil
}

func section(data map[string]string, prefix string) map[string]string {
	keys := map[string]string{}
	for key, value := range data {
		value, _ = unicode.UTF8BOM.NewDecoder().String(value) // It replaces what is invalid, and never fails.
		if value = strings.TrimSpace(value); value != "" && strings.HasPrefix(key, prefix) {
			keys[key] = value
		}
	}
	return keys
}

// blame adds what Knative's errors leave out: which keys they are about.
func blame(keys map[string]string, err error) error {
	var settings []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		settings = append(settings, fmt.Sprintf("%s=%.80q", key, keys[key]))
	}
	return fmt.Errorf("%s: %w", strings.Join(settings, ", "), err)
}
