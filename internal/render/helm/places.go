package helm

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trimtab-dev/trimtab/internal/render"
)

const (
	// shortestPlaceholder is the least that can be told from other text.
	shortestPlaceholder = 8
	// maxEncodings is how many times a value may have been through base64.
	maxEncodings = 2
	// maxPattern bounds the text around a value that is read from a live field.
	maxPattern = 16 << 10
)

// A place is a field in which a placeholder was found.
type place struct {
	render.Field
	// key is the same in every version of a chart that fills this field, and after a restore into another namespace.
	key string
	// text is the field's value after so many decodings of base64, and all are the placeholders in it, in order.
	text      string
	encodings int
	all       []occurrence
	index     int
}

type occurrence struct {
	site         string
	part, offset int
	// exact is the placeholder, or empty if the template has shortened or hashed it.
	exact string
}

// places holds, for each site that was found, the places of each part of its result. Those in Secrets come first.
type places map[string][][]place

// textFields returns the strings of an object by path. A Secret's are as the server would hold them.
func textFields(object map[string]any) map[string]string {
	fields := map[string]string{}
	render.Leaves(object, func(path string, value any, _ func(any)) {
		text, ok := value.(string)
		if key, plain := strings.CutPrefix(path, "stringData."); ok && plain {
			fields["data."+key] = base64.StdEncoding.EncodeToString([]byte(text))
		} else if _, taken := fields[path]; ok && !taken {
			fields[path] = text
		}
	})
	return fields
}

func decode(text string) string {
	plain, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return ""
	}
	return string(plain)
}

// finder finds placeholders by their start, as they are, in upper case or hashed.
type finder map[string]occurrence

func newFinder(placeholders map[string][]string) finder {
	f := finder{}
	for site, parts := range placeholders {
		for part, text := range parts {
			if len(text) >= shortestPlaceholder {
				for _, form := range []string{fmt.Sprintf("%x", sha256.Sum256([]byte(text))), strings.ToUpper(text), text} {
					f[form[:shortestPlaceholder]] = occurrence{site: site, part: part, exact: text}
				}
			}
		}
	}
	return f
}

func (f finder) in(text string) (found []occurrence) {
	for i := 0; i+shortestPlaceholder <= len(text); i++ {
		o, ok := f[text[i:i+shortestPlaceholder]]
		if !ok {
			continue
		}
		if o.offset = i; strings.HasPrefix(text[i:], o.exact) {
			i += len(o.exact) - 1
		} else {
			o.exact = ""
		}
		found = append(found, o)
	}
	return found
}

func locate(found []document, placeholders map[string][]string, namespace string) places {
	f, all := newFinder(placeholders), places{}
	for _, d := range found {
		object, fields := render.LookupOf(d.Unstructured, namespace), textFields(d.Object)
		relative := object
		if relative.Namespace == namespace {
			relative.Namespace = ""
		}
		for _, path := range slices.Sorted(maps.Keys(fields)) {
			text, count := fields[path], 0
			for encodings := 0; encodings <= maxEncodings && text != ""; encodings++ {
				occurrences := f.in(text)
				for i, o := range occurrences {
					if all[o.site] == nil {
						all[o.site] = make([][]place, len(placeholders[o.site]))
					}
					count++
					key := fmt.Sprint(relative, " ", path, " ", count)
					all[o.site][o.part] = append(all[o.site][o.part], place{render.Field{Object: object, Path: path}, key, text, encodings, occurrences, i})
				}
				text = decode(text)
			}
		}
	}
	rank := func(p place) int { return slices.Index([]string{"Secret"}, p.Object.Kind) }
	for _, parts := range all {
		for _, list := range parts {
			slices.SortStableFunc(list, func(a, b place) int { return cmp.Compare(rank(b), rank(a)) })
		}
	}
	return all
}

func (all places) fields() (fields []render.Field) {
	for _, parts := range all {
		for _, p := range slices.Concat(parts...) {
			fields = append(fields, p.Field)
		}
	}
	return sortFields(fields)
}

func sortFields(fields []render.Field) []render.Field {
	slices.SortFunc(fields, func(a, b render.Field) int {
		return cmp.Or(strings.Compare(a.Object.String(), b.Object.String()), strings.Compare(a.Path, b.Path))
	})
	return slices.Compact(fields)
}

// read returns what the live field has where the placeholder stands, if the text around it is the same.
func (p place) read(c *cluster) string {
	if len(p.text) > maxPattern || strings.HasPrefix(p.Path, "metadata.name") {
		return ""
	}
	pattern, at := `(?s)^`, 0
	for _, o := range p.all {
		if o.exact == "" {
			return ""
		}
		// A value that follows another at once is taken to have the placeholder's length.
		group := `(.+?)`
		if o.offset == at && at > 0 {
			group = fmt.Sprintf(`(.{%d})`, len(o.exact))
		}
		pattern += regexp.QuoteMeta(p.text[at:o.offset]) + group
		at = o.offset + len(o.exact)
	}
	around, err := regexp.Compile(pattern + regexp.QuoteMeta(p.text[at:]) + "$")
	if err != nil {
		return ""
	}
	live, _ := c.lookup(p.Object.APIVersion, p.Object.Kind, p.Object.Namespace, p.Object.Name) // An error leaves it empty.
	text := textFields(live)[p.Path]
	for range p.encodings {
		text = decode(text)
	}
	if match := around.FindStringSubmatch(text); match != nil && utf8.ValidString(match[1+p.index]) {
		return match[1+p.index]
	}
	return ""
}

// differences returns the fields of found that are otherwise in sketch.
func differences(sketch, found []document, namespace string) (fields []render.Field) {
	for i, d := range found[:min(len(sketch), len(found))] {
		if d.Unstructured == sketch[i].Unstructured {
			continue
		}
		before := textFields(sketch[i].Object)
		for path, text := range textFields(d.Object) {
			if before[path] != text {
				fields = append(fields, render.Field{Object: render.LookupOf(d.Unstructured, namespace), Path: path})
			}
		}
	}
	return sortFields(fields)
}
