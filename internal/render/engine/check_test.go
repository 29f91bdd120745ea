package engine_test

import (
	"testing"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
)

func TestProperties(t *testing.T) {
	const (
		volumes = `parameter: volumes: [...{
			type: "disk" | "memory"
			if type == "disk" {claim: string, mode: *1 | int}
			if type == "memory" {size?: int}
		}]`
		oneOrMany = `#One: {name: *"" | string, env: [string]: string}
			parameter: *#One | close({containers: [...#One]})`
		byMode = `parameter: {mode: *"a" | "b", if parameter.mode == "b" {extra: int}}`
	)
	renderer := engine.New()
	// want is the filled parameter, or else wrong is part of the error.
	for _, test := range []struct{ name, schema, properties, want, wrong string }{
		{"defaults", `parameter: {a: *1 | int, b?: string}`, ``, `{"a":1}`, ""},
		{"null", `parameter: a: *1 | int`, `null`, `{"a":1}`, ""},
		{"null field", `parameter: {a: *1 | int, b?: [...int]}`, `{"a":null,"b":null}`, `{"a":1}`, ""},
		{"null allowed", `parameter: [string]: string | null`, `{"a":null}`, `{"a":null}`, ""},
		{"whole float", `parameter: {a: int, b: float, c: number}`, `{"a":1.0,"b":2,"c":-0.5}`, `{"a":1,"b":2,"c":-0.5}`, ""},
		{"exact", `parameter: [string]: int`, `{"a":9007199254740993,"b":123456789012345678901234567890}`,
			`{"a":9007199254740993,"b":123456789012345678901234567890}`, ""},
		{"text stays text", `parameter: [string]: string`, `{"_a":"\\(context.name)","#b":"\"\n}"}`, `{"_a":"\\(context.name)","#b":"\"\n}"}`, ""},
		{"ellipsis", `parameter: {a: int, ...}`, `{"a":1,"b":{"c":[2]}}`, `{"a":1,"b":{"c":[2]}}`, ""},
		{"any object", `parameter: {a: [...{}], b: _, c: [...]}`, `{"a":[{"x":1}],"b":{"y":[1]},"c":[1]}`, `{"a":[{"x":1}],"b":{"y":[1]},"c":[1]}`, ""},
		{"no schema", ``, `{"a":1}`, `{"a":1}`, ""},
		{"conditional", volumes, `{"volumes":[{"type":"disk","claim":"c"}]}`, `{"volumes":[{"type":"disk","claim":"c","mode":1}]}`, ""},
		{"conditional on the root", byMode, `{"mode":"b","extra":1}`, `{"mode":"b","extra":1}`, ""},
		{"first choice", oneOrMany, `{"env":{"A":"b"}}`, `{"name":"","env":{"A":"b"}}`, ""},
		{"second choice", oneOrMany, `{"containers":[{"name":"x"}]}`, `{"containers":[{"name":"x","env":{}}]}`, ""},
		{"default from context", `parameter: a: *context.name | string`, `{}`, `{"a":"shop-web"}`, ""},
		{"default from context given", `parameter: a: *context.name | string`, `{"a":"b"}`, `{"a":"b"}`, ""},
		{"list with default", `parameter: a: *["x"] | [...string]`, `{"a":["y","z"]}`, `{"a":["y","z"]}`, ""},
		{"object with default", `parameter: a: *{x: "y"} | {[string]: string}`, `{"a":{"x":"z"}}`, `{"a":{"x":"z"}}`, ""},
		{"validators", "import \"list\"\nparameter: a: list.MinItems(1) & [...{b: int}]", `{"a":[{"b":1}]}`, `{"a":[{"b":1}]}`, ""},
		{"recursive", `#N: {kids?: [...#N]}, parameter: #N`, `{"kids":[{"kids":[{}]}]}`, `{"kids":[{"kids":[{}]}]}`, ""},

		{"not an object", ``, `["hunter2"]`, "", "properties must be an object, not list"},
		{"not JSON", ``, `{"a":hunter2}`, "", "not valid JSON"},
		{"wrong type", `parameter: a: *1 | int`, `{"a":"hunter2"}`, "", `component "web": property a must be int, not string`},
		{"fraction", `parameter: a: int`, `{"a":1.5}`, "", "property a must be int, not float"},
		{"wrong choice", `parameter: a: *"x" | "y"`, `{"a":"hunter2"}`, "", `property a must be "x" | "y"`},
		{"pattern", `parameter: a: =~"^x"`, `{"a":"hunter2"}`, "", `property a must be =~"^x"`},
		{"bound", `parameter: a: int & >0 & <=10`, `{"a":11}`, "", `<=10`},
		{"wrong item", `parameter: a: [...{b: int}]`, `{"a":[{"b":1},{"b":"hunter2"}]}`, "", "property a[1].b must be int"},
		{"wrong list", `parameter: a: [...string]`, `{"a":"hunter2"}`, "", "property a must be a list of string, not string"},
		{"together", `parameter: {a: string, b: string & !=a}`, `{"a":"hunter2","b":"hunter2"}`, "", "property b must"},
		{"missing", `parameter: image: string`, ``, "", "property image is required (string)"},
		{"missing, marked", `parameter: image!: string`, ``, "", "property image is required (string)"},
		{"missing inside", `parameter: a?: [...{b: int}]`, `{"a":[{}]}`, "", "property a[0].b is required (int)"},
		{"missing, though tested for", `parameter: a: name: string, x: parameter.b.name != _|_`, ``, "", "property a.name is required"},
		{"missing from a choice", `#A: image: string, parameter: #A | close({all: [...#A]})`, ``, "", "property image is required"},
		{"missing condition", volumes, `{"volumes":[{}]}`, "", `property volumes[0].type is required ("disk" | "memory")`},
		{"missing conditional", volumes, `{"volumes":[{"type":"disk"}]}`, "", "property volumes[0].claim is required"},
		{"missing on the root", byMode, `{"mode":"b"}`, "", "property extra is required"},
		{"unknown", `parameter: image: string`, `{"imgae":"hunter2"}`, "", "property imgae is unknown (did you mean image?)"},
		{"unknown inside", `parameter: a?: [...{port?: int}]`, `{"a":[{"Port":1}]}`, "", "property a[0].Port is unknown (did you mean port?)"},
		{"unknown to a pattern", `parameter: [=~"^x"]: int`, `{"x1":1,"y":2}`, "", "property y is unknown"},
		{"unknown beside an ellipsis", `parameter: {a?: {b?: int}, ...}`, `{"a":{"c":1}}`, "", "property a.c is unknown"},
		{"unknown in this branch", volumes, `{"volumes":[{"type":"memory","claim":"c"}]}`, "", "property volumes[0].claim is unknown"},
		{"unknown on the root", byMode, `{"extra":1}`, "", "property extra is unknown"},
		{"unknown in a choice", oneOrMany, `{"containers":[{"nam":"x"}]}`, "", "property containers[0].nam is unknown (did you mean name?)"},
		{"unknown behind a default", `parameter: a: *[] | [...{b?: int}]`, `{"a":[{"c":1}]}`, "", "property a[0].c is unknown"},
		{"unknown behind null", `parameter: a: *null | {b?: int}`, `{"a":{"c":1}}`, "", "property a.c is unknown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			request := component(test.schema+"\n"+thing+"output: spec: parameter", test.properties)
			checked := renderer.Check(t.Context(), request)
			objects, err := renderer.Render(t.Context(), request)
			if test.wrong != "" {
				wantError(t, checked, render.InvalidProperties, test.wrong)
				wantError(t, err, render.InvalidProperties, test.wrong)
				return
			}
			if checked != nil || err != nil {
				t.Fatalf("Check: %v\nRender: %v", checked, err)
			}
			wantField(t, objects[0], "spec", test.want)
		})
	}
}

func TestPropertyThatIsProbedMayBeAbsent(t *testing.T) {
	request := component(thing+`parameter: a: string, if parameter.a != _|_ {output: spec: parameter.a}`, ``)
	if _, err := engine.New().Render(t.Context(), request); err != nil {
		t.Fatal(err)
	}
}

func TestCheckNamesTheTrait(t *testing.T) {
	request := component(thing, ``, trait("quiet", `parameter: {}, patch: {}`, `{"a":1}`))
	wantError(t, engine.New().Check(t.Context(), request), render.InvalidProperties, `component "web": trait "quiet": property a is unknown`)
}

func TestWhatATemplateDoesNotNeedOrDeclare(t *testing.T) {
	const extra = `{apiVersion: "v1", kind: "Secret"}`
	renderer := engine.New()
	for name, test := range map[string]struct{ template, properties, want, wrong string }{
		"never read":              {`parameter: {a: int, b: int}, output: spec: parameter.a`, `{"a":1}`, "", "b is required"},
		"unused branch":           {`parameter: {tls: *false | bool, host: string}, output: spec: {if parameter.tls {h: parameter.host}}`, ``, `{}`, ""},
		"used branch":             {`parameter: {tls: *false | bool, host: string}, output: spec: {if parameter.tls {h: parameter.host}}`, `{"tls":true}`, "", "host is required"},
		"beside an absent":        {`parameter: {a?: [...string], b: int}, output: spec: 1, outputs: {for k in parameter.a {(k): parameter.b}}`, ``, `1`, ""},
		"marked":                  {`parameter: b!: int, if false {output: spec: parameter.b}`, ``, "", "b is required"},
		"in an output":            {`parameter: b: int, outputs: x: ` + extra + ` & {data: parameter.b}`, ``, "", "b is required"},
		"decides outputs":         {`parameter: b: bool, outputs: {if parameter.b {x: ` + extra + `}}`, ``, "", "b is required"},
		"decides at the top":      {`parameter: b: string, if parameter.b == "x" {outputs: x: ` + extra + `}`, ``, "", "b is required"},
		"decides after an absent": {`parameter: {a?: [...string], b: bool}, outputs: {for k in parameter.a {(k): {}}, if parameter.b {x: ` + extra + `}}`, ``, "", "b is required"},
		"decides errs":            {`parameter: b: bool, errs: [if parameter.b {"no"}]`, ``, "", "b is required"},

		"undeclared":         {`parameter: a?: int, if parameter["b"] != _|_ {output: spec: parameter.b}`, `{"b":[1]}`, `[1]`, ""},
		"undeclared in item": {`parameter: a: [...{b?: int}], output: spec: [for v in parameter.a if v.c != _|_ {v.c}]`, `{"a":[{},{"c":2}]}`, `[2]`, ""},
		"read elsewhere":     {`parameter: a: [...{b?: int}], output: spec: [for v in parameter.a if v.c != _|_ {v.c}]`, `{"c":2}`, "", "c is unknown"},
		"closed":             {`parameter: close({a?: int}), if parameter.b != _|_ {output: spec: 1}`, `{"b":1}`, "", "b is unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			request := component(thing+test.template, test.properties)
			checked := renderer.Check(t.Context(), request)
			objects, err := renderer.Render(t.Context(), request)
			if test.wrong != "" {
				wantError(t, checked, render.InvalidProperties, test.wrong)
				wantError(t, err, render.InvalidProperties, test.wrong)
				return
			}
			if checked != nil || err != nil {
				t.Fatalf("Check: %v\nRender: %v", checked, err)
			}
			wantField(t, objects[0], "spec", test.want)
		})
	}
}
