package charts

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxIndex = 64 << 20
	// maxParsed bounds what a YAML parser is given, since it takes fifty times as much memory. A larger index is read
	// as a stream, in the layouts that tools write.
	maxParsed = 256 << 10
)

// release is one version of a chart in an index.
type release struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

var errNotIndex = failure{"index.yaml is not the index of a chart repository"}

func (r remote) wants(candidate release) bool {
	if r.version != "" {
		return strings.TrimPrefix(candidate.Version, "v") == strings.TrimPrefix(r.version, "v")
	}
	return sameDigest(candidate.Digest, r.digest)
}

// search returns the pinned release, or nil.
func (r remote) search(index io.Reader) (*release, error) {
	start, err := io.ReadAll(io.LimitReader(index, maxParsed+1))
	if err != nil {
		return nil, err
	}
	if len(start) <= maxParsed {
		var whole struct{ Entries map[string][]release }
		if yaml.Unmarshal(start, &whole) != nil || whole.Entries == nil {
			return nil, errNotIndex
		}
		return r.among(whole.Entries[r.chart]), nil
	}
	start = bytes.TrimLeft(start, "\ufeff \r\n")
	index = io.MultiReader(bytes.NewReader(start), index)
	if bytes.HasPrefix(start, []byte("{")) {
		return r.searchJSON(json.NewDecoder(index))
	}
	return r.searchYAML(index)
}

func (r remote) among(releases []release) *release {
	for _, candidate := range releases {
		if r.wants(candidate) {
			return &candidate
		}
	}
	return nil
}

// searchYAML goes by indentation, and parses only the items of the chart's list that mention the pin.
func (r remote) searchYAML(index io.Reader) (*release, error) {
	pin := []byte(cmp.Or(strings.TrimPrefix(r.version, "v"), strings.TrimPrefix(r.digest, "sha256:")))
	var item []byte
	finish := func() *release {
		var releases []release
		if bytes.Contains(item, pin) && yaml.Unmarshal(item, &releases) != nil {
			releases = nil
		}
		item = item[:0]
		return r.among(releases)
	}
	inEntries, inChart, chartIndent, itemIndent := false, false, -1, -1
	lines := bufio.NewScanner(index)
	lines.Buffer(nil, maxParsed)
	for lines.Scan() {
		line := lines.Bytes()
		text := bytes.TrimLeft(line, " ")
		if len(text) == 0 || text[0] == '#' {
			continue
		}
		indent, dash := len(line)-len(text), text[0] == '-'
		if inEntries && chartIndent < 0 {
			chartIndent = indent
		}
		if inChart && itemIndent < 0 {
			itemIndent = indent
		}
		switch {
		case indent == 0, indent == chartIndent && !dash:
			if inChart {
				return finish(), nil
			}
			name := strings.Trim(string(text), `"': `)
			if indent == 0 {
				inEntries = name == "entries"
			}
			inChart = inEntries && indent > 0 && name == r.chart
		case inChart:
			if indent == itemIndent && dash {
				if found := finish(); found != nil {
					return found, nil
				}
			}
			if item = append(append(item, line...), '\n'); len(item) > maxParsed {
				return nil, invalid("one of its entries in index.yaml is larger than %d KiB", maxParsed>>10)
			}
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return nil, err
	} else if err != nil || chartIndent < 0 {
		return nil, errNotIndex
	}
	return finish(), nil
}

func (r remote) searchJSON(d *json.Decoder) (*release, error) {
	for _, key := range []string{"entries", r.chart} {
		if found, err := enter(d, key); !found {
			return nil, err
		}
	}
	if _, err := d.Token(); err != nil {
		return nil, err
	}
	for d.More() {
		var candidate release
		if err := d.Decode(&candidate); err != nil {
			return nil, err
		}
		if r.wants(candidate) {
			return &candidate, nil
		}
	}
	return nil, nil
}

// enter reads the next object up to the value of a key.
func enter(d *json.Decoder, key string) (found bool, err error) {
	if _, err := d.Token(); err != nil {
		return false, err
	}
	for d.More() {
		name, err := d.Token()
		if err != nil || name == key {
			return err == nil, err
		}
		if err := d.Decode(new(json.RawMessage)); err != nil {
			return false, err
		}
	}
	return false, nil
}
