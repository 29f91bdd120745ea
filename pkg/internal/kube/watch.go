package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// maxEventBytes is client-go's limit too.
const maxEventBytes = 16 << 20

// WatchJSON is request.Watch for objects of example's Go type. It parses each event once, where client-go, which has to
// find out the type, parses it five times.
func WatchJSON(ctx context.Context, request *rest.Request, example Object) (watch.Interface, error) {
	body, err := request.SetHeader("Accept", runtime.ContentTypeJSON).Stream(ctx)
	if utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
		// The informer watches again, where an error would make it list.
		return watch.NewEmptyWatch(), nil
	}
	if err != nil {
		return nil, err
	}
	d := &eventDecoder{body, bufio.NewScanner(body), example}
	d.lines.Buffer(nil, maxEventBytes)
	// Unlike bufio.ScanLines, this drops the part of an event that a broken connection leaves.
	d.lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if line, _, complete := bytes.Cut(data, []byte("\n")); complete {
			return len(line) + 1, line, nil
		}
		return 0, nil, nil
	})
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), d, reporter), nil
}

// eventDecoder reads one event from each line, which is how API servers send them.
type eventDecoder struct {
	body    io.Closer
	lines   *bufio.Scanner
	example Object
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	if !d.lines.Scan() {
		return "", nil, cmp.Or(d.lines.Err(), io.EOF)
	}
	event := struct {
		Type   watch.EventType `json:"type"`
		Object runtime.Object  `json:"object"`
	}{Object: d.example.DeepCopyObject()}
	err := kjson.Unmarshal(d.lines.Bytes(), &event)
	if event.Type == watch.Error {
		event.Object = &metav1.Status{}
		err = kjson.Unmarshal(d.lines.Bytes(), &event)
	}
	switch {
	case err != nil:
		return "", nil, err
	case event.Type == "" || event.Object == nil:
		return "", nil, fmt.Errorf("a watch event of %T lacks its type or its object", d.example)
	}
	// Objects from client-go's typed watches have no kind either.
	event.Object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return event.Type, event.Object, nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
