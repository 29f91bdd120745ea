package sandbox

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// A worker first writes a frame that says what it could not confine. Then for each job it reads two, the call and a
// chart, and writes two, the compressed reply and whether it has grown.

type operation string

const (
	opCompile operation = "compile"
	opCheck   operation = "check"
	opRender  operation = "render"
	opChart   operation = "chart"
	opJudge   operation = "judge"
)

// chartSlots is the number of archives that a worker keeps.
const chartSlots = 4

type call struct {
	Op      operation
	Request render.Request
	Live    []object
	// Slot is where the worker keeps the chart, from 1. An empty chart frame means that it is there already.
	Slot int
}

func (c *call) subject() string {
	var names []string
	for _, use := range uses(c.Request) {
		names = append(names, use.Definition.Name)
	}
	if c.Op == opCompile {
		return fmt.Sprintf("definition %q", names[0])
	}
	return fmt.Sprintf("component %q (%s)", c.Request.Name, strings.Join(names, ", "))
}

type reply struct {
	Objects  []object         `json:"objects,omitempty"`
	Chart    render.Chart     `json:"chart,omitzero"`
	Verdicts []render.Verdict `json:"verdicts,omitempty"`
	Fault    *render.Error    `json:"fault,omitempty"`
}

// object is a [render.Object] that decodes in one pass, whatever fields it lacks.
type object struct {
	Source      int            `json:"source,omitempty"`
	Key         string         `json:"key,omitempty"`
	Manifest    map[string]any `json:"manifest"`
	LabeledPods bool           `json:"labeledPods,omitempty"`
}

func toWire(objects []render.Object) (out []object) {
	for _, o := range objects {
		w := object{Source: o.Source, Key: o.Key, LabeledPods: o.LabeledPods}
		if o.Manifest != nil {
			w.Manifest = o.Manifest.Object
		}
		out = append(out, w)
	}
	return out
}

func fromWire(objects []object) (out []render.Object) {
	for _, w := range objects {
		o := render.Object{Source: w.Source, Key: w.Key, LabeledPods: w.LabeledPods}
		if w.Manifest != nil {
			o.Manifest = &unstructured.Unstructured{Object: w.Manifest}
		}
		out = append(out, o)
	}
	return out
}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// unpack decodes a reply, and returns its fault as the error.
func unpack(packed []byte) (reply, error) {
	inflater := inflaters.Get().(io.Reader)
	defer inflaters.Put(inflater)
	if err := inflater.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
		return reply{}, err
	}
	data, err := io.ReadAll(inflater)
	if err != nil {
		return reply{}, err
	}
	var r reply
	if err := json.Unmarshal(data, &r); err != nil {
		return reply{}, err
	}
	if r.Fault != nil {
		return r, r.Fault
	}
	return r, nil
}

func writeFrames(w io.Writer, frames ...[]byte) error {
	var out []byte
	for _, frame := range frames {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(frame))), frame...)
	}
	_, err := w.Write(out)
	return err
}

func readFrame(r io.Reader, most int64) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > most {
		return nil, errors.New("a message is too long")
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}
