package patch

import (
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// maxCopied bounds what one copy operation adds. The sandbox bounds their sum.
const maxCopied = 4 << 20

// applyOperations applies patch.operations by RFC 6902.
func applyOperations(base, patch *Node) (*Node, error) {
	operations := patch.fields["operations"]
	if patch.shape == list {
		operations = patch
	}
	if operations == nil || operations.shape != list {
		return nil, errors.New("a jsonPatch needs a list named operations")
	}
	document, err := base.json()
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = maxCopied
	// One at a time, to name the one that fails: the library's errors quote values.
	for i, operation := range operations.items {
		text, err := (&Node{shape: list, items: []*Node{operation}}).json()
		if err != nil {
			return nil, fmt.Errorf("operations[%d] has a field with no value", i)
		}
		decoded, err := jsonpatch.DecodePatch(text)
		if err != nil {
			return nil, fmt.Errorf("operations[%d] is not a JSON Patch operation: it needs op, path, and value or from", i)
		}
		if document, err = decoded.ApplyWithOptions(document, options); err != nil {
			path, _ := decoded[0].Path()
			return nil, fmt.Errorf("operations[%d] (%s %s) %s", i, decoded[0].Kind(), path, whyNot(err))
		}
	}
	value, err := data.Decode(document)
	if err != nil {
		return nil, err
	}
	return FromData(value), nil
}

func whyNot(err error) string {
	switch {
	case errors.Is(err, jsonpatch.ErrTestFailed):
		return "found another value"
	case errors.Is(err, jsonpatch.ErrMissing), errors.Is(err, jsonpatch.ErrInvalidIndex):
		return "names a path that the object does not have"
	}
	return "does not fit the object"
}

// applyMergePatch merges by RFC 7396. As in KubeVela, it settles the object's defaults.
func applyMergePatch(base, patch *Node) (*Node, error) {
	target, err := base.json()
	if err != nil {
		return nil, err
	}
	changes, err := patch.json()
	if err != nil {
		return nil, err
	}
	merged, err := jsonpatch.MergePatch(target, changes)
	if err != nil {
		return nil, errors.New("a jsonMergePatch must be an object")
	}
	value, err := data.Decode(merged)
	return FromData(value), err
}
