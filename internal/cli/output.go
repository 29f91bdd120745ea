package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

const (
	formatText = "text"
	formatJSON = "json"
	formatYAML = "yaml"
)

// outputFlag is -o.
type outputFlag struct {
	format  string
	formats []string
}

// addOutputFlag accepts the given formats, of which the first is the default.
func addOutputFlag(cmd *cobra.Command, formats ...string) *outputFlag {
	o := &outputFlag{format: formats[0], formats: formats}
	cmd.Flags().VarP(o, "output", "o", "output format: "+strings.Join(formats, ", "))
	return o
}

func (o *outputFlag) String() string { return o.format }

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) Set(format string) error {
	if !slices.Contains(o.formats, format) {
		return fmt.Errorf("want one of %s", strings.Join(o.formats, ", "))
	}
	o.format = format
	return nil
}

// write prints values as a stream of YAML documents if the format is yaml, and
// of JSON values otherwise.
func (o *outputFlag) write(w io.Writer, values ...any) error {
	var out bytes.Buffer
	for i, value := range values {
		data, err := terminalSafeJSON(value)
		if err == nil && o.format == formatYAML {
			if i > 0 {
				out.WriteString("---\n")
			}
			data, err = terminalSafeYAML(data)
		}
		if err != nil {
			return fmt.Errorf("encoding the output: %w", err)
		}
		out.Write(data)
	}
	_, err := out.WriteTo(w)
	return err
}

// terminalSafeJSON also escapes the controls that JSON allows in a string.
func terminalSafeJSON(value any) ([]byte, error) {
	var raw, safe bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	for _, r := range raw.String() {
		if r > '~' && steersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes(), nil
}

// terminalSafeYAML keeps the JSON, which is YAML too, for a document with a direction
// override or a key named <<: the YAML encoder would write those as they are.
func terminalSafeYAML(safeJSON []byte) ([]byte, error) {
	data, err := yaml.JSONToYAML(safeJSON)
	if bytes.Contains(safeJSON, []byte(`"<<":`)) || bytes.ContainsFunc(data, func(r rune) bool { return r > '~' && steersTerminal(r) }) {
		return safeJSON, nil
	}
	return data, err
}
