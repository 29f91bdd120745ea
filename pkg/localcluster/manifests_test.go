package localcluster

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	const (
		a     = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
		b     = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
		clean = a + "---\n" + b
	)
	want, err := parseManifests([][]byte{[]byte(a), []byte(b)})
	if err != nil || len(want) != 2 {
		t.Fatalf("got %v, %v, want two objects", want, err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff---\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"empty documents": "# note\n---\n\n---\n" + clean + "\n--- # end\n",
		"list":            a + "---\napiVersion: v1\nkind: List\nitems:\n- " + b,
	} {
		got, err := parseManifests([][]byte{[]byte(text)})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: error %v, (-want +got):\n%s", name, err, diff)
		}
	}
}
