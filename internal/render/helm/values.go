package helm

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// errRestart ends a pass that needs the key of a certificate authority of which only the certificate is known.
var errRestart = errors.New("the certificate authority has to be generated again")

// generate renders the templates with placeholders, to learn which fields each random call fills. If there are such
// calls, it renders again with the values that belong to those fields.
func (r *rendering) generate(out *render.Chart) ([]document, error) {
	probe := newGenerator(nil)
	sketch, err := r.execute(probe)
	if err != nil || len(probe.placeholders) == 0 && !probe.readClock {
		return sketch, err
	}
	places := locate(sketch, probe.placeholders, r.Context.Namespace)
	if r.Release == nil {
		out.Random, out.Placeholders = places.fields(), true
		return sketch, nil
	}
	v := &values{stored: r.Release.Generated, places: places, cluster: r.cluster, unusable: map[string]bool{}}
	for {
		v.added, v.replaced = map[string]string{}, map[string]bool{}
		g := newGenerator(v)
		found, err := r.execute(g)
		if g.restart {
			continue
		}
		if len(v.added) > 0 {
			out.Generated = v.added
		}
		out.Random = differences(sketch, found, r.Context.Namespace)
		return found, err
	}
}

// values supplies the results of random calls: the stored one, or else the one that is live in its field, or else a new
// one. A result is stored under each field that it fills, and under its site only if none can be seen.
type values struct {
	stored, added map[string]string
	places        places
	cluster       *cluster
	// unusable holds the authorities whose key is needed and not known, and replaced those that were just generated and
	// that a field shows, so that no live certificate is signed by them.
	unusable, replaced map[string]bool
	keysDrawn          int
}

// maxFreeKeys is how many keys one render may generate before their time counts against its limit.
const maxFreeKeys = 16

var generatingKeys atomic.Int32

// GeneratingKey reports whether a render in this process is generating a key whose time is not the chart's to answer for.
// That time is a matter of luck: one RSA key of 4096 bits can take longer than the rest of any chart.
func GeneratingKey() bool { return generatingKeys.Load() > 0 }

// separator joins a certificate and its key.
const separator = "\x00"

func (v *values) find(key string) (string, bool) {
	if value, ok := v.added[key]; ok {
		return value, true
	}
	value, ok := v.stored[key]
	return value, ok
}

func (v *values) keys(c call) (keys []string) {
	isText := slices.Contains(textFunctions, c.function)
	for _, p := range slices.Concat(v.places[c.site]...) {
		if isText {
			keys = append(keys, p.key)
		} else {
			keys = append(keys, p.key+separator+c.inputs())
		}
	}
	if len(keys) == 0 {
		return []string{c.site + separator + c.inputs()}
	}
	return keys
}

func (v *values) get(c call) (parts []string, err error) {
	keys := v.keys(c)
	for _, key := range keys {
		if value, ok := v.find(key); ok && parts == nil {
			parts = strings.SplitN(value, separator, c.parts())
		}
	}
	if parts == nil {
		parts = v.live(c)
	}
	if len(parts) != c.parts() || v.unusable[parts[0]] {
		if parts, err = v.draw(c); err != nil {
			return nil, err
		}
	}
	for _, key := range keys {
		if value := strings.Join(parts, separator); v.stored[key] != value {
			v.added[key] = value
		}
	}
	return parts, nil
}

func (v *values) draw(c call) ([]string, error) {
	if v.cluster.unanswered {
		// This pass will not be used, and keys are slow to make.
		return c.placeholder(), nil
	}
	if cert, key := c.authority(); cert != "" && key == "" && !v.unusable[cert] {
		v.unusable[cert] = true
		return nil, errRestart
	}
	if strings.HasPrefix(c.function, "gen") && !strings.HasSuffix(c.function, "WithKey") && v.keysDrawn < maxFreeKeys {
		v.keysDrawn++
		generatingKeys.Add(1)
		defer generatingKeys.Add(-1)
	}
	parts, err := c.draw()
	if err == nil && len(v.places[c.site]) > 0 && len(v.places[c.site][0]) > 0 {
		v.replaced[parts[0]] = true
	}
	return parts, err
}

// live returns what the cluster has in the call's fields, or nil. An authority's key is often in none, and stays empty.
func (v *values) live(c call) []string {
	cert, _ := c.authority()
	isText := slices.Contains(textFunctions, c.function)
	if len(v.places[c.site]) == 0 || v.replaced[cert] || !isText && c.parts() == 1 {
		return nil
	}
	parts := make([]string, c.parts())
	for i, places := range v.places[c.site] {
		for _, p := range places {
			// A certificate that is stored for other names is out of date.
			if slices.ContainsFunc(slices.Collect(maps.Keys(v.stored)), func(key string) bool { return strings.HasPrefix(key, p.key+separator) }) {
				return nil
			}
			if parts[i] == "" {
				parts[i] = p.read(v.cluster)
			}
		}
		if parts[i] == "" && (i == 0 || len(places) > 0) {
			return nil
		}
	}
	return parts
}

func (v *values) now() time.Time {
	const key = "now"
	text, _ := v.find(key)
	now, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		now = time.Now().UTC()
		v.added[key] = now.Format(time.RFC3339Nano)
	}
	return now
}
