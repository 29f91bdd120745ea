package docs

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/internal/cli"
)

var (
	// A call of trimtab in a line of shell: at its start or after an operator, and up to the next one.
	call = regexp.MustCompile(`(?m)(?:^|[|&;(]) *(?:go run \./cmd/)?trimtab ([^|&;)<>#\n]*)`)
	// A word that is a path in this repository.
	repoPath = regexp.MustCompile(`^(?:\./)?((?:cmd|config|examples|hack|internal|pkg|test)/[\w./*-]*)$`)
)

// findCommand returns the command that words name, with its flags parsed, and its arguments.
func findCommand(words string) (*cobra.Command, []string, error) {
	cmd, args, err := cli.Root().Find(strings.Fields(words))
	if err != nil {
		return nil, nil, err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(args); err != nil {
		return nil, nil, err
	}
	if args = cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return nil, nil, fmt.Errorf("there is no command %q", args[0])
	}
	return cmd, args, nil
}

// parseCall does all that a run does before the command's own code, and returns the command's path.
func parseCall(words string) (string, error) {
	cmd, args, err := findCommand(words)
	if err != nil {
		return "", err
	}
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return "", err
	}
	return cmd.CommandPath(), cmd.ValidateArgs(args)
}

// commandFaults checks the calls of trimtab and the repository's paths in a page's shell blocks, and in commands that its
// prose quotes. Those may leave out their arguments.
func commandFaults(repo fs.FS, p page) (faults []string) {
	check := func(i int, command string, quoted bool) {
		for _, match := range call.FindAllStringSubmatch(command, -1) {
			_, _, err := findCommand(match[1])
			if !quoted {
				_, err = parseCall(match[1])
			}
			if err != nil {
				faults = append(faults, fmt.Sprintf("%s:%d: trimtab %s: %v", p.name, i+1, strings.TrimSpace(match[1]), err))
			}
		}
		for word := range strings.FieldsSeq(command) {
			if match := repoPath.FindStringSubmatch(word); match != nil {
				if found, _ := fs.Glob(repo, strings.TrimRight(match[1], "./")); len(found) == 0 {
					faults = append(faults, fmt.Sprintf("%s:%d: there is no %s", p.name, i+1, match[1]))
				}
			}
		}
	}
	for _, b := range p.blocks {
		for i := b.open + 1; i < b.end; i++ {
			command, typed := strings.CutPrefix(strings.TrimSpace(p.lines[i]), "$ ")
			if b.language == "sh" || b.language == "console" && typed {
				check(i, strings.TrimSuffix(command, `\`), false)
			}
		}
	}
	for i, line := range p.prose() {
		for _, code := range inlineCode.FindAllString(line, -1) {
			if code = strings.Trim(code, "`"); strings.HasPrefix(code, "trimtab ") || strings.HasPrefix(code, "go ") {
				check(i, code, true)
			}
		}
	}
	return faults
}

func TestCommands(t *testing.T) {
	for _, p := range manual(t) {
		// Its synopses are not calls, and its examples are checked where they come from.
		if p.name == "docs/reference/cli.md" {
			continue
		}
		for _, fault := range commandFaults(os.DirFS(root), p) {
			t.Error(fault)
		}
	}
}

func TestCommandFaults(t *testing.T) {
	p := parse("p.md", "`trimtab rollback` `trimtab statsu` `go test ./pkg/... ./pkg/gone`\n"+
		"```sh\ncat examples/*.yaml | trimtab lint -f - # fine\ngo run ./cmd/trimtab up --nope\ntrimtab rollback\n"+
		"kubectl apply -f examples/gone.yaml\n```\n```console\n$ trimtab rollout hold\ntrimtab devel\n```")
	var got []string
	for _, fault := range commandFaults(fstest.MapFS{"cmd/trimtab/a": {}, "examples/a.yaml": {}, "pkg/a": {}}, p) {
		got = append(got, strings.Join(strings.Split(fault, ": ")[:2], ": "))
	}
	want := []string{
		"p.md:4: trimtab up --nope", "p.md:5: trimtab rollback", "p.md:6: there is no examples/gone.yaml",
		"p.md:9: trimtab rollout hold", "p.md:1: trimtab statsu", "p.md:1: there is no pkg/gone",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		path, shown := cmd.CommandPath(), false
		for _, match := range call.FindAllStringSubmatch(cmd.Example, -1) {
			called, err := parseCall(match[1])
			if err != nil {
				t.Errorf("%s: the example `trimtab %s`: %v", path, match[1], err)
			}
			shown = shown || strings.HasPrefix(called+" ", path+" ")
		}
		if !shown {
			t.Errorf("%s has no example of itself", path)
		}
		var help strings.Builder
		code := cli.Run(t.Context(), append(strings.Fields(path)[1:], "--help"), cli.Streams{Out: &help, Err: t.Output()})
		if code != 0 || !strings.Contains(help.String(), cmd.Example) {
			t.Errorf("%s --help exits with %d, and must show its examples:\n%s", path, code, &help)
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(cli.Root())
}

func TestAWrongExampleDoesNotParse(t *testing.T) {
	for _, words := range []string{"statsu", "rollout hold shop", "status --nope", "status -o xml", "status a b", "status --timeout soon"} {
		if _, err := parseCall(words); err == nil {
			t.Errorf("`trimtab %s` parses", words)
		}
	}
}
