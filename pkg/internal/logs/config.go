package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap/zapcore"
	"golang.org/x/text/encoding/unicode"
)

const (
	zapKey      = "zap-logger-config"
	levelPrefix = "loglevel."

	formatJSON    = "json"
	formatConsole = "console"

	// everyLogger is the name under which the level in zap-logger-config is kept.
	everyLogger = ""
)

// Config is a parsed config-logging ConfigMap. The zero value changes nothing from what [New] was given.
type Config struct {
	format string
	levels map[string]zapcore.Level
}

// Parse reads the data of Knative's config-logging: loglevel.NAME, and the level and encoding in zap-logger-config.
// It ignores other keys and empty values. An error names the key and the value.
func Parse(data map[string]string) (Config, error) {
	config := Config{levels: map[string]zapcore.Level{}}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value, _ := unicode.UTF8BOM.NewDecoder().String(data[key]) // It replaces what is invalid, and never fails.
		value = strings.TrimSpace(value)
		name, isLevel := strings.CutPrefix(key, levelPrefix)
		var err error
		switch {
		case value == "":
		case key == zapKey:
			err = config.setZap(value)
		case isLevel && name != everyLogger:
			err = config.setLevel(name, value)
		}
		if err != nil {
			return Config{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	return config, nil
}

func (c *Config) setLevel(name, value string) error {
	level, err := zapcore.ParseLevel(value)
	if err != nil {
		return fmt.Errorf("level %.80q: want debug, info, warn, error, dpanic, panic or fatal", value)
	}
	c.levels[name] = level
	return nil
}

func (c *Config) setZap(value string) error {
	var settings struct {
		Level    string `json:"level"`
		Encoding string `json:"encoding"`
	}
	if err := json.Unmarshal([]byte(value), &settings); err != nil {
		return fmt.Errorf("%.80q is not a zap configuration in JSON: %w", value, err)
	}
	if c.format = strings.ToLower(strings.TrimSpace(settings.Encoding)); c.format != "" {
		if err := checkFormat(c.format); err != nil {
			return fmt.Errorf("encoding %.80q: %w", settings.Encoding, err)
		}
	}
	if level := strings.TrimSpace(settings.Level); level != "" {
		return c.setLevel(everyLogger, level)
	}
	return nil
}

func checkFormat(format string) error {
	if format != formatJSON && format != formatConsole {
		return errors.New("want json or console")
	}
	return nil
}
