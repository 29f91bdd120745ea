package charts

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxIndex = 64 << 20
	// maxParsed bounds what the YAML parser is given, since it takes fifty times as much memory.
	maxParsed = 1 << 20
)

// release is one version of a chart in an index.
type release struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

var (
	errNotIndex = failure{"index.yaml is not the index of a chart repository"}
	jsonStart   = regexp.MustCompile(`^\s*\{\s*"`)
)

func (r remote) wants(candidate release) bool {
	if r.version != "" {
		return strings.TrimPrefix(candidate.Version, "v") == strings.TrimPrefix(r.version, "v")
	}
	return sameDigest(candidate.Digest, r.digest)
}

// search returns the pinned release, or nil.
func (r remote) search(text io.Reader) (*release, error) {
	var index struct{ Entries map[string][]release }
	buffered := bufio.NewReader(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	if start, _ := buffered.Peek(64); jsonStart.Match(start) {
		if err := json.NewDecoder(buffered).Decode(&index); err != nil {
			return nil, err
		}
	} else if kept, err := r.thin(buffered); err != nil {
		return nil, err
	} else if yaml.Unmarshal(kept, &index) != nil {
		return nil, errNotIndex
	}
	if index.Entries == nil {
		return nil, errNotIndex
	}
	if i := slices.IndexFunc(index.Entries[r.chart], r.wants); i >= 0 {
		return &index.Entries[r.chart][i], nil
	}
	return nil, nil
}

// thin copies YAML without the list items that cannot be the pinned release, and that no alias can refer to.
func (r remote) thin(text io.Reader) ([]byte, error) {
	pin := []byte(cmp.Or(strings.TrimPrefix(r.version, "v"), strings.TrimPrefix(r.digest, "sha256:")))
	var kept, item []byte
	itemIndent, inChart := 0, false
	endItem := func() {
		if inChart && bytes.Contains(item, pin) || bytes.Contains(item, []byte(": &")) || bytes.Contains(item, []byte("- &")) {
			kept = append(kept, item...)
		}
		item = item[:0]
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxParsed)
	for lines.Scan() && len(kept)+len(item) <= maxParsed {
		line := lines.Bytes()
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		switch {
		case len(content) == 0 || content[0] == '#':
		case len(item) > 0 && indent > itemIndent:
			item = append(append(item, line...), '\n')
		case bytes.HasPrefix(content, []byte("- ")) || string(content) == "-":
			endItem()
			item, itemIndent = append(append(item, line...), '\n'), indent
		default:
			endItem()
			kept, inChart = append(append(kept, line...), '\n'), bytes.Contains(content, []byte(r.chart))
		}
	}
	if len(kept)+len(item) > maxParsed || errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, invalid("index.yaml has more than %d MiB to parse: write it with `helm repo index`", maxParsed>>20)
	}
	endItem()
	return kept, lines.Err()
}
