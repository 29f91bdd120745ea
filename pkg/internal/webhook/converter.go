package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// conversionPath is the same for every kind, so that a CRD's manifest can name it.
	conversionPath = "convert"
	// maxConversionBytes has to hold a whole list, which the API server sends in one review.
	maxConversionBytes = 256 << 20
)

var conversionReviewType = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "ConversionReview"}

// Converter converts the objects of one custom kind between its versions. It needs no cache, since caches may need it.
type Converter struct {
	// Name is set by the host, from the name of the definition.
	Name string
	Kind schema.GroupKind
	// Types has the Go struct of each version.
	Types map[string]reflect.Type
	// Convert takes and returns JSON. Call it through To.
	Convert func(ctx context.Context, object []byte, from, to string) ([]byte, error)
}

// Versions returns the names of the versions, sorted.
func (c *Converter) Versions() []string { return slices.Sorted(maps.Keys(c.Types)) }

// To returns an object in another version. A panic is returned as a [PanicError].
func (c *Converter) To(ctx context.Context, object []byte, to string) (converted []byte, err error) {
	from := kindOf(object).Version
	if from == to {
		return object, nil
	}
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: fmt.Sprint(value), Stack: debug.Stack()}
		}
		if err != nil {
			err = fmt.Errorf("converting %s %q from %s to %s: %w", c.Kind.Kind, nameOf(object), from, to, err)
		}
	}()
	for _, version := range []string{from, to} {
		if c.Types[version] == nil {
			return nil, fmt.Errorf("%s has no conversion for %s, only for %v", c.Name, version, c.Versions())
		}
	}
	return c.Convert(ctx, object, from, to)
}

func kindOf(object []byte) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(gjson.GetBytes(object, "apiVersion").Str, gjson.GetBytes(object, "kind").Str)
}

func nameOf(object []byte) string {
	name := gjson.GetBytes(object, "metadata.name").Str
	if namespace := gjson.GetBytes(object, "metadata.namespace").Str; namespace != "" {
		return namespace + "/" + name
	}
	return name
}

// ConversionReview is apiextensions.k8s.io's, with objects that stay JSON.
type ConversionReview struct {
	metav1.TypeMeta
	Request  *ConversionRequest  `json:"request,omitempty"`
	Response *ConversionResponse `json:"response,omitempty"`
}

// ConversionRequest asks for objects in one version.
type ConversionRequest struct {
	UID               types.UID         `json:"uid"`
	DesiredAPIVersion string            `json:"desiredAPIVersion"`
	Objects           []json.RawMessage `json:"objects"`
}

// ConversionResponse has all the objects, or in its result why not.
type ConversionResponse struct {
	UID              types.UID         `json:"uid"`
	ConvertedObjects []json.RawMessage `json:"convertedObjects"`
	Result           metav1.Status     `json:"result"`
}

// ServeConversion answers a ConversionReview with the converter that find returns for its kind. It returns that
// converter, if it got so far, and what went wrong.
func ServeConversion(w http.ResponseWriter, r *http.Request, find func(schema.GroupKind) *Converter) (*Converter, error) {
	var review ConversionReview
	code, err := readReview(w, r, conversionReviewType, maxConversionBytes, &review, &review.TypeMeta)
	if err == nil && (review.Request == nil || len(review.Request.Objects) == 0) {
		code, err = http.StatusBadRequest, errors.New("the ConversionReview has no request.objects")
	}
	if err != nil {
		http.Error(w, err.Error(), code)
		return nil, err
	}
	kind := kindOf(review.Request.Objects[0]).GroupKind()
	converter := find(kind)
	response := &ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	if converter == nil {
		err = fmt.Errorf("the webhook has no conversion for %.200q", kind)
	} else {
		response.ConvertedObjects, err = converter.all(r.Context(), review.Request)
	}
	if err != nil {
		response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	// If the API server has hung up, there is nobody to tell.
	_ = json.NewEncoder(w).Encode(ConversionReview{TypeMeta: conversionReviewType, Response: response})
	return converter, err
}

func (c *Converter) all(ctx context.Context, req *ConversionRequest) ([]json.RawMessage, error) {
	to, err := schema.ParseGroupVersion(req.DesiredAPIVersion)
	if err != nil {
		return nil, err
	}
	converted := make([]json.RawMessage, len(req.Objects))
	for i, object := range req.Objects {
		if converted[i], err = c.To(ctx, object, to.Version); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func (s *Server) serveConversion(w http.ResponseWriter, r *http.Request, start time.Time) {
	converter, err := ServeConversion(w, r, s.converter)
	if converter == nil {
		return
	}
	outcome := resultConverted
	if err != nil {
		outcome = resultError
		fields := []zap.Field{zap.String("controller", converter.Name), zap.Error(err)}
		if p, ok := errors.AsType[*PanicError](err); ok {
			outcome, fields = resultPanic, append(fields, zap.ByteString("stack", p.Stack))
		}
		s.conversionLog.Do(func() { s.opts.Logger.Error("A conversion failed", fields...) })
	}
	s.instruments.record(r.Context(), converter.Name, outcome, time.Since(start))
}
