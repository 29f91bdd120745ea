package compare

import (
	"testing"
)

func stateOf(t *testing.T, text string) State {
	t.Helper()
	s := State{}
	s.Add("Pod a", parse(t, text))
	return s
}

// Noise learns from the first two, and must then take the first and third as equal or not.
func TestNoiseHidesOnlyWhatItLearnt(t *testing.T) {
	for _, tc := range []struct {
		first, second, third string
		equal                bool
	}{
		{`{a: x, b: 1}`, `{a: z, b: 1}`, `{a: w, b: 1}`, true},
		{`{a: x, b: 1}`, `{a: z, b: 1}`, `{a: w, b: 2}`, false},
		{`{a: x, b: 1}`, `{a: z, b: 1}`, `{b: 1}`, false},
		{`{a: [1, 2, 3]}`, `{a: [2, 1, 3]}`, `{a: [3, 2, 1]}`, true},
		{`{a: [1, 2, 3]}`, `{a: [2, 1, 3]}`, `{a: [4, 2, 1]}`, false},
		{`{a: [1, 2]}`, `{a: [1, 2]}`, `{a: [2, 1]}`, false},
		{`{a: "x=1 z=2"}`, `{a: "z=2 x=1"}`, `{a: "z=2 x=1"}`, true},
		{`{a: "x=1 z=2"}`, `{a: "z=2 x=1"}`, `{a: "z=1 x=2"}`, false},
		{`{a: [{name: x}, {name: z}]}`, `{a: [{name: x}, {name: z}]}`, `{a: [{name: z}, {name: x}]}`, true},
		{`{a: [{name: x, v: 1}, {name: z, v: 1}]}`, `{a: [{name: z, v: 1}, {name: x, v: 2}]}`, `{a: [{name: x, v: 3}, {name: z, v: 1}]}`, true},
		{`{a: [{name: x, v: 1}, {name: z, v: 1}]}`, `{a: [{name: z, v: 1}, {name: x, v: 2}]}`, `{a: [{name: x, v: 1}, {name: z, v: 3}]}`, false},
		{`{a: {id1: 1}}`, `{a: {id2: 1}}`, `{a: {id3: 1}}`, true},
		{`{a: {id1: 1}}`, `{a: {id2: 1}}`, `{a: {id3: 1, id4: 1}}`, false},
		{`{a: true}`, `{a: false}`, `{a: false}`, false},
		{`{status: "True"}`, `{status: "False"}`, `{status: "False"}`, false},
	} {
		var n Noise
		n.Learn(stateOf(t, tc.first), stateOf(t, tc.second))
		if got := n.Equal(stateOf(t, tc.first), stateOf(t, tc.third)); got != tc.equal {
			t.Errorf("%+v: got %v, having learnt %v", tc, got, n.Varying)
		}
	}
}

func TestIgnoredPaths(t *testing.T) {
	first := stateOf(t, `{metadata: {name: a}, env: [{name: AT, value: "1"}]}`)
	for _, tc := range []struct {
		pattern, other string
		equal          bool
	}{
		{"Pod env[AT]", `{metadata: {name: a}, env: [{name: AT, value: "2"}]}`, true},
		{"Job env[AT]", `{metadata: {name: a}, env: [{name: AT, value: "2"}]}`, false},
		{"Pod env[A]", `{metadata: {name: a}, env: [{name: AT, value: "2"}]}`, false},
		{"* metadata.labels.example.com/*", `{metadata: {name: a, labels: {example.com/at: x}}, env: [{name: AT, value: "1"}]}`, true},
		{"* metadata.labels.example.com/*", `{metadata: {name: a, labels: {app: x}}, env: [{name: AT, value: "1"}]}`, false},
	} {
		ignored, err := Ignore(tc.pattern)
		if got := (Noise{Ignored: ignored}).Equal(first, stateOf(t, tc.other)); err != nil || got != tc.equal {
			t.Errorf("%+v: got %v, %v", tc, got, err)
		}
	}
}
