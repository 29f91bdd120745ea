package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

var (
	// textFunctions give a string whose value is kept even if their arguments change, as a password must be.
	textFunctions = []string{"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "uuidv4", "shuffle", "genPrivateKey"}
	// otherFunctions give a value that is kept for as long as their arguments stay.
	otherFunctions = []string{
		"randInt", "bcrypt", "htpasswd", "encryptAES",
		"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	}
)

// A call is one use of a function whose result is random.
type call struct {
	// site is the file, the function and the count of its calls there. It is the same in each pass, but not in each
	// version of a chart.
	site, function string
	args           []reflect.Value
	// draw calls Sprig's function. A result is one string, or a certificate and its key.
	draw func() ([]string, error)
}

// A generator stands in for Sprig's random functions and clock, for one pass over the templates.
type generator struct {
	// values supplies the results. If it is nil they are placeholders.
	values *values
	// placeholders are the results that were given, by site.
	placeholders map[string][]string
	readClock    bool
	// files are the templates being executed, the outermost first. One that is included counts its calls from the start,
	// so a checksum of it is that of what it makes.
	files []fileCalls
	// restart is set if the pass was given up, and another will do better.
	restart bool
}

type fileCalls struct {
	name  string
	calls map[string]int
}

func newGenerator(v *values) *generator {
	return &generator{values: v, placeholders: map[string][]string{}, files: []fileCalls{{calls: map[string]int{}}}}
}

// outermost is the template that the engine is executing.
func (g *generator) outermost() string { return g.files[min(1, len(g.files)-1)].name }

func (g *generator) functions() template.FuncMap {
	f := template.FuncMap{
		"beginFile": func(name string) string {
			g.files = append(g.files, fileCalls{name, map[string]int{}})
			return ""
		},
		"endFile": func() string {
			g.files = g.files[:max(1, len(g.files)-1)]
			return ""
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
	original := sprig.TxtFuncMap()
	for _, name := range slices.Concat(textFunctions, otherFunctions) {
		f[name] = g.wrap(name, reflect.ValueOf(original[name]))
	}
	if g.values == nil {
		// Sprig's would refuse a placeholder.
		build := reflect.TypeOf(original["buildCustomCert"])
		f["buildCustomCert"] = reflect.MakeFunc(build, func(args []reflect.Value) []reflect.Value {
			cert, _ := base64.StdEncoding.DecodeString(args[0].String())
			key, _ := base64.StdEncoding.DecodeString(args[1].String())
			return results(build, []string{string(cert), string(key)})
		}).Interface()
	}
	g.addClock(f, original)
	return f
}

// wrap keeps a function's signature, which templates rely on and which has a type that Sprig does not export. The
// template package turns a panic into the call's error.
func (g *generator) wrap(name string, original reflect.Value) any {
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		file := g.files[len(g.files)-1]
		file.calls[name]++
		c := call{site: fmt.Sprint(file.name, " ", name, " ", file.calls[name]), function: name, args: args, draw: func() ([]string, error) {
			out := original.Call(args)
			if err, failed := out[len(out)-1].Interface().(error); failed {
				return nil, err
			}
			if out[0].Kind() == reflect.Struct {
				return []string{out[0].Field(0).String(), out[0].Field(1).String()}, nil
			}
			return []string{fmt.Sprint(out[0])}, nil
		}}
		if g.values == nil {
			g.placeholders[c.site] = c.placeholder()
			return results(original.Type(), g.placeholders[c.site])
		}
		parts, err := g.values.get(c)
		if err != nil {
			g.restart = errors.Is(err, errRestart)
			panic(err)
		}
		return results(original.Type(), parts)
	}).Interface()
}

// results returns parts as the results of a function.
func results(function reflect.Type, parts []string) []reflect.Value {
	out := []reflect.Value{reflect.New(function.Out(0)).Elem()}
	switch out[0].Kind() {
	case reflect.Struct:
		out[0].Field(0).SetString(parts[0])
		out[0].Field(1).SetString(parts[1])
	case reflect.Int:
		n, _ := strconv.ParseInt(parts[0], 10, 64)
		out[0].SetInt(n)
	default:
		out[0].SetString(parts[0])
	}
	if function.NumOut() == 2 {
		out = append(out, reflect.Zero(function.Out(1)))
	}
	return out
}

// placeholder has the shape of the call's result, and can be told from that of any other site.
func (c call) placeholder() []string {
	const letters, digits = "abcdefghijklmnopqrstuvwxyz", "123456789"
	text := func(alphabet string, n int) string {
		out := make([]byte, max(n, 0))
		sum := sha256.Sum256([]byte(c.site))
		for i := range out {
			out[i] = alphabet[int(sum[i%len(sum)])%len(alphabet)]
		}
		return string(out)
	}
	switch c.function {
	case "randAlphaNum", "randAlpha", "randAscii":
		return []string{text(letters, int(c.args[0].Int()))}
	case "randNumeric":
		return []string{text(digits, int(c.args[0].Int()))}
	case "randBytes":
		return []string{base64.StdEncoding.EncodeToString([]byte(text(letters, int(c.args[0].Int()))))}
	case "shuffle":
		return []string{text(letters, c.args[0].Len())}
	case "randInt":
		return []string{fmt.Sprint(c.args[0])}
	case "uuidv4":
		return []string{text(digits, 12)[4:] + "-0000-4000-8000-" + text(digits, 12)}
	}
	return []string{text(letters, 12) + "placeholder", text(letters, 24)[12:] + "placeholderkey"}[:c.parts()]
}

func (c call) parts() int {
	if strings.HasPrefix(c.function, "gen") && c.function != "genPrivateKey" {
		return 2
	}
	return 1
}

// inputs is a digest of the arguments. A certificate's lifetime is left out, since a new one is no reason to replace it.
func (c call) inputs() string {
	h := sha256.New()
	for _, arg := range c.args {
		switch {
		case arg.Kind() == reflect.Struct:
			_, _ = fmt.Fprintf(h, "%q", arg.Field(0))
		case arg.Kind() != reflect.Int || c.parts() == 1:
			_, _ = fmt.Fprintf(h, "%q", fmt.Sprint(arg))
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

// authority is the certificate and key that sign the result, if any do.
func (c call) authority() (cert, key string) {
	for _, arg := range c.args {
		if arg.Kind() == reflect.Struct {
			return arg.Field(0).String(), arg.Field(1).String()
		}
	}
	return "", ""
}

func (g *generator) now() time.Time {
	g.readClock = true
	if g.values == nil {
		return time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC)
	}
	return g.values.now()
}

// addClock wraps the functions that read the clock, as those for dates do when they are given anything but a date.
func (g *generator) addClock(f, original template.FuncMap) {
	dateOf := func(date any) time.Time {
		switch date := date.(type) {
		case time.Time:
			return date
		case *time.Time:
			return *date
		case int, int32, int64:
			return time.Unix(reflect.ValueOf(date).Int(), 0)
		}
		return g.now()
	}
	inZone, _ := original["dateInZone"].(func(string, any, string) string)
	format := func(layout string, date any, zone string) string { return inZone(layout, dateOf(date), zone) }
	f["now"] = g.now
	f["ago"] = func(date any) string { return g.now().Sub(dateOf(date)).Round(time.Second).String() }
	f["dateInZone"], f["date_in_zone"] = format, format
	f["date"] = func(layout string, date any) string { return format(layout, date, "UTC") }
	f["htmlDate"] = func(date any) string { return format(time.DateOnly, date, "UTC") }
	f["htmlDateInZone"] = func(date any, zone string) string { return format(time.DateOnly, date, zone) }
	round, _ := original["durationRound"].(func(any) string)
	f["durationRound"] = func(duration any) string {
		if since, ok := duration.(time.Time); ok {
			return round(int64(g.now().Sub(since)))
		}
		return round(duration)
	}
}
