package helm

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// world stands in for all that a template could learn from outside. There are two, which differ in every answer, and
// a chart is accepted only if it makes the same objects in both.
type world struct {
	other bool
	// unstable holds the functions of chance or of the clock that were called.
	unstable map[string]bool
	// lookedUp is the kind of the last lookup.
	lookedUp string
}

// certificate has the fields of Sprig's.
type certificate struct{ Cert, Key string }

func pick[T any](w *world, function string, one, other T) T {
	if w.unstable == nil {
		w.unstable = map[string]bool{}
	}
	w.unstable[function] = true
	if w.other {
		return other
	}
	return one
}

func (w *world) now(function string) time.Time {
	return pick(w, function, time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC), time.Date(2098, 11, 28, 21, 43, 54, 987654321, time.UTC))
}

func (w *world) functions() template.FuncMap {
	f := template.FuncMap{
		"lookup": func(_, kind, _, _ string) map[string]any {
			w.lookedUp = strings.TrimSpace(kind + " object")
			return map[string]any{}
		},
		"now":     func() time.Time { return w.now("now") },
		"ago":     func(any) string { return pick(w, "ago", "1s", "2h0m0s") },
		"randInt": func(least, limit int) int { return pick(w, "randInt", least, limit-1) },
		"randBytes": func(n int) string {
			return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(pick(w, "randBytes", "a", "Z"), n)))
		},
		"uuidv4": func() string {
			return pick(w, "uuidv4", "11111111-1111-4111-8111-111111111111", "eeeeeeee-eeee-4eee-beee-eeeeeeeeeeee")
		},
		"shuffle": func(s string) string {
			letters := []rune(s)
			slices.Sort(letters)
			if pick(w, "shuffle", false, true) {
				slices.Reverse(letters)
			}
			return string(letters)
		},
		// Sprig gives these two in the map's order, which changes from run to run.
		"keys": func(dicts ...map[string]any) []string {
			keys := []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
	}
	for _, name := range []string{"randAlphaNum", "randAlpha", "randAscii"} {
		f[name] = func(n int) string { return strings.Repeat(pick(w, name, "a", "Z"), max(n, 0)) }
	}
	f["randNumeric"] = func(n int) string { return strings.Repeat(pick(w, "randNumeric", "1", "8"), max(n, 0)) }
	for _, name := range []string{"bcrypt", "htpasswd", "encryptAES", "genPrivateKey"} {
		f[name] = func(...any) string { return pick(w, name, "one", "other") }
	}
	for _, name := range []string{"genCA", "genSelfSignedCert", "genSignedCert"} {
		generate := func(...any) certificate {
			return pick(w, name, certificate{"one", "one"}, certificate{"other", "other"})
		}
		f[name], f[name+"WithKey"] = generate, generate
	}
	w.addDates(f)
	return f
}

// addDates wraps the functions that take anything but a date to mean the present.
func (w *world) addDates(f template.FuncMap) {
	original := sprig.TxtFuncMap()
	inZone, _ := original["dateInZone"].(func(string, any, string) string)
	format := func(layout string, date any, zone string) string {
		switch date.(type) {
		case time.Time, *time.Time, int, int32, int64:
			return inZone(layout, date, zone)
		}
		return inZone(layout, w.now("date"), zone)
	}
	f["dateInZone"], f["date_in_zone"] = format, format
	f["date"] = func(layout string, date any) string { return format(layout, date, "UTC") }
	f["htmlDate"] = func(date any) string { return format(time.DateOnly, date, "UTC") }
	f["htmlDateInZone"] = func(date any, zone string) string { return format(time.DateOnly, date, zone) }
	round, _ := original["durationRound"].(func(any) string)
	f["durationRound"] = func(duration any) string {
		if _, since := duration.(time.Time); since {
			return pick(w, "durationRound", "1s", "2h")
		}
		return round(duration)
	}
}
