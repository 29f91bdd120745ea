package sharedmain

import (
	"flag"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/controller"
)

func TestPick(t *testing.T) {
	all := []controller.Definition{controller.Define("a", nil), controller.Define("b", nil), controller.Define("c", nil)}
	for list, want := range map[string]string{
		"*":        "a b c",
		"c, a,":    "a c",
		"-b":       "a c",
		"*,-a":     "b c",
		"a,b,-a":   "b",
		"":         `--controllers="" leaves nothing to run`,
		"-a,-b,-c": `--controllers="-a,-b,-c" leaves nothing to run`,
		"-d":       `--controllers: there is no "d"; choose from a, b, c`,
	} {
		picked, err := pick(list, all)
		got := strings.Join(namesOf(picked), " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("pick(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestAProgramsOwnFlagsAndDefaults(t *testing.T) {
	theirs := flag.NewFlagSet("", flag.ContinueOnError)
	colour := theirs.String("colour", "red", "")
	theirs.String("kubeconfig", "", "as controller-runtime registers it")
	p := Process{Flags: theirs, Defaults: map[string]string{"workers": "9", "buckets": "3"}, Args: []string{"--colour=blue", "--kubeconfig=file", "--buckets=5"}}
	f, err := p.parseFlags(nil)
	if err != nil || *colour != "blue" || f.kubeconfig != "file" || f.workers != 9 || f.buckets != 5 {
		t.Errorf("colour = %s, flags = %+v, error = %v", *colour, f, err)
	}
}
