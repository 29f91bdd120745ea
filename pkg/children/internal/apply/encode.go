package apply

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
)

// escapes covers the characters that JSON allows and YAML, as which the server reads an apply, refuses or takes for a
// line break. It also gives control characters the one spelling that stored digests have.
var escapes = func() *strings.Replacer {
	pairs := []string{`\\`, `\\`, `\b`, `\u0008`, `\t`, `\u0009`, `\f`, `\u000c`, `\r`, `\u000d`}
	unsafe := []rune{0xfeff, 0xfffe, 0xffff}
	for r := rune(0x7f); r <= 0x9f; r++ {
		unsafe = append(unsafe, r)
	}
	for _, r := range unsafe {
		pairs = append(pairs, string(r), fmt.Sprintf(`\u%04x`, r))
	}
	return strings.NewReplacer(pairs...)
}()

func marshal(content object) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(content); err != nil {
		return "", fmt.Errorf("cannot encode it as JSON: %w", err)
	}
	encoded := strings.TrimSuffix(text.String(), "\n")
	if strings.ContainsFunc(encoded, func(r rune) bool { return r == '\\' || r >= 0x7f }) {
		encoded = escapes.Replace(encoded)
	}
	return encoded, nil
}

// isHead tells the members that come first in a body, and that alone differ between it and what is digested.
func isHead(name string) bool { return name == "apiVersion" || name == "kind" || name == "metadata" }

// encodeRest encodes the members that are not the head.
func encodeRest(content object) (string, error) {
	rest := maps.Clone(content)
	maps.DeleteFunc(rest, func(name string, _ any) bool { return isHead(name) })
	return marshal(rest)
}

// encode joins the head of content to an encoded rest.
func encode(content object, rest string) ([]byte, error) {
	head, err := marshal(object{"apiVersion": content["apiVersion"], "kind": content["kind"], "metadata": content["metadata"]})
	if err != nil || rest == "{}" {
		return []byte(head), err
	}
	body := append(make([]byte, 0, len(head)+len(rest)), head[:len(head)-1]...)
	return append(append(body, ','), rest[1:]...), nil
}

// digest is the value of the digest annotation: a sum of the manifest and, after a dot, a sum of each field of its
// spec. The latter tell which fields a later manifest changes, whatever others have done to them since.
type digest struct {
	whole string
	// spec is sorted. Each item is a sum of a field's name, and then one of its value.
	spec []string
	// hasSpec is false if nothing is known of the spec.
	hasSpec bool
}

const nameSumLength, fieldSumLength = 4, 10

func digestOf(body []byte, spec object) digest {
	sum := sha256.Sum256(body)
	d := digest{whole: base64.RawURLEncoding.EncodeToString(sum[:18]), hasSpec: spec != nil}
	for name, value := range spec {
		sum, _ := fields.Hash(value)
		d.spec = append(d.spec, nameSum(name)+shortSum(sum, fieldSumLength-nameSumLength))
	}
	slices.Sort(d.spec)
	return d
}

func nameSum(name string) string { return shortSum(xxhash.Sum64String(name), nameSumLength) }

func shortSum(sum uint64, length int) string {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	text := make([]byte, length)
	for i := range text {
		text[i], sum = digits[sum%64], sum/64
	}
	return string(text)
}

func parseDigest(text string) (d digest) {
	var sums string
	d.whole, sums, d.hasSpec = strings.Cut(text, ".")
	for ; len(sums) >= fieldSumLength; sums = sums[fieldSumLength:] {
		d.spec = append(d.spec, sums[:fieldSumLength])
	}
	return d
}

func (d digest) String() string {
	if !d.hasSpec {
		return d.whole
	}
	return d.whole + "." + strings.Join(d.spec, "")
}

// field returns the sum of one field of the spec, or "" if it is not set.
func (d digest) field(name string) string {
	prefix := nameSum(name)
	if i := slices.IndexFunc(d.spec, func(sum string) bool { return strings.HasPrefix(sum, prefix) }); i >= 0 {
		return d.spec[i]
	}
	return ""
}
