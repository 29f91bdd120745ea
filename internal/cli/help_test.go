package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/version"
)

// A call of trimtab in a line of shell: at its start or after an operator, and up to the next one.
var callPattern = regexp.MustCompile(`(?m)(?:^|[|&;(]) *trimtab ([^|&;)<>#\n]*)`)

// parseCall does all that a run does before the command's own code, and returns the command's path.
func parseCall(call string) (string, error) {
	cmd, args, err := Root().Find(strings.Fields(call))
	if err != nil {
		return "", err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(args); err != nil {
		return "", err
	}
	if args = cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return "", fmt.Errorf("there is no command %q", args[0])
	}
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return "", err
	}
	return cmd.CommandPath(), cmd.ValidateArgs(args)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		path, shown := cmd.CommandPath(), false
		for _, call := range callPattern.FindAllStringSubmatch(cmd.Example, -1) {
			called, err := parseCall(call[1])
			if err != nil {
				t.Errorf("%s: the example `trimtab %s`: %v", path, call[1], err)
			}
			shown = shown || strings.HasPrefix(called+" ", path+" ")
		}
		if !shown {
			t.Errorf("%s has no example of itself", path)
		}
		if got := runTrimtab(t, "", append(strings.Fields(path)[1:], "--help")...); got.Code != exitOK || !strings.Contains(got.Stdout, cmd.Example) {
			t.Errorf("%s --help does not show its examples: %+v", path, got)
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(Root())
}

func TestAWrongExampleDoesNotParse(t *testing.T) {
	for _, call := range []string{"statsu", "rollout hold shop", "status --nope", "status -o xml", "status a b", "status --timeout soon"} {
		if _, err := parseCall(call); err == nil {
			t.Errorf("`trimtab %s` parses", call)
		}
	}
}

func TestVersion(t *testing.T) {
	want := version.Get()
	for _, arg := range []string{"version", "--version"} {
		if diff := cmp.Diff(outcome{Stdout: "trimtab " + want.String() + "\n"}, runTrimtab(t, "", arg)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", arg, diff)
		}
	}
	var got map[string]string
	if err := json.Unmarshal([]byte(runTrimtab(t, "", "version", "-o", "json").Stdout), &got); err != nil {
		t.Fatal(err)
	}
	if got["version"] != want.Version || got["go"] != runtime.Version() || got["platform"] != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("-o json gives %v, want %+v", got, want)
	}
}
