package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/trimtab-dev/trimtab/internal/render"
)

type digest [sha256.Size]byte

// job is a call, with the digests that decide whether and when it runs.
type job struct {
	call
	limits      Limits
	chart       []byte
	chartDigest digest
	// key stands for everything that the answer depends on, group for the definitions alone, and tenant for the group
	// in one namespace.
	key, group, tenant digest
	// namespace is whose turn the job takes.
	namespace string
}

func (s *state) newJob(op operation, request render.Request, live []render.Object, limits Limits) (*job, error) {
	j := &job{call: call{Op: op, Request: request, Live: toWire(live)}, limits: limits, chart: request.Chart}
	j.Request.Chart, j.chartDigest = nil, s.charts.of(j.chart)

	definitions := [][]byte{[]byte(op), j.chartDigest[:], fmt.Append(nil, int64(limits.CPU), limits.Memory, limits.Output, limits.Objects)}
	var values [][]byte
	var seen mentions
	for _, use := range uses(request) {
		d := use.Definition
		for _, text := range []*string{&d.Template, &d.HealthPolicy, &d.CustomStatus} {
			seen.scan(*text)
			definitions = append(definitions, []byte(*text))
			*text = ""
		}
		seen.cluster = seen.cluster || d.Helm != nil
		rest, err := json.Marshal(d)
		if err != nil {
			return nil, err
		}
		if len(use.Properties) > 0 && !json.Valid(use.Properties) {
			return nil, render.Errorf(render.InvalidProperties, "%s: the properties of %s are not JSON", j.subject(), d.Name)
		}
		definitions, values = append(definitions, rest), append(values, use.Properties)
	}
	// The worker gets no more than the key covers, so an answer never depends on what was asked before.
	j.Request.Context = seen.keep(request.Context)
	where, err := json.Marshal(call{Request: render.Request{Name: request.Name, Context: j.Request.Context, Release: request.Release}, Live: j.Live})
	if err != nil {
		return nil, err
	}
	j.group = sum(definitions...)
	j.namespace = cmp.Or(request.Tenant, request.Context.Namespace, request.Component.Definition.Namespace)
	j.tenant = sum(j.group[:], []byte(j.namespace))
	j.key = sum(append(values, j.group[:], where)...)
	return j, nil
}

func uses(r render.Request) []render.Use { return append([]render.Use{r.Component}, r.Traits...) }

func sum(parts ...[]byte) (d digest) {
	h := sha256.New()
	var size [8]byte
	for _, part := range parts {
		binary.BigEndian.PutUint64(size[:], uint64(len(part)))
		h.Write(size[:])
		h.Write(part)
	}
	h.Sum(d[:0])
	return d
}

// mentions are the fields of the context that templates may read, among those that change while a component does not.
type mentions struct{ revision, labels, annotations, cluster bool }

// scan errs towards a mention: any use of the word context other than context.FIELD counts for every field.
func (m *mentions) scan(template string) {
	for {
		_, rest, found := strings.Cut(template, "context")
		if !found {
			return
		}
		template = rest
		field, selected := strings.CutPrefix(rest, ".")
		if !selected || field == "" || field[0] < 'a' || field[0] > 'z' {
			*m = mentions{true, true, true, true}
			return
		}
		m.revision = m.revision || strings.HasPrefix(field, "appRevision") || strings.HasPrefix(field, "revision")
		m.labels = m.labels || strings.HasPrefix(field, "appLabels")
		m.annotations = m.annotations || strings.HasPrefix(field, "appAnnotations")
		m.cluster = m.cluster || strings.HasPrefix(field, "cluster")
	}
}

func (m *mentions) keep(c render.Context) render.Context {
	if !m.revision {
		c.AppRevision, c.AppRevisionNum = "", 0
	}
	if !m.labels {
		c.AppLabels = nil
	}
	if !m.annotations {
		c.AppAnnotations = nil
	}
	if !m.cluster {
		c.Cluster, c.ClusterVersion = "", ""
	}
	return c
}

// chartDigests knows an archive by its address for as long as it is in memory, so that each is hashed once.
type chartDigests struct{ known sync.Map }

func (c *chartDigests) of(chart []byte) digest {
	if len(chart) < 4096 {
		return sum(chart)
	}
	type identity struct {
		first weak.Pointer[byte]
		size  int
	}
	id := identity{weak.Make(&chart[0]), len(chart)}
	if d, ok := c.known.Load(id); ok {
		return d.(digest)
	}
	d := sum(chart)
	c.known.Store(id, d)
	runtime.AddCleanup(&chart[0], func(id identity) { c.known.Delete(id) }, id)
	return d
}
