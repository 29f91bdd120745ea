package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func cliPage(p *page) error {
	root := cli.Root()
	commands := leaves(root)
	p.printf("# Command reference\n\n%s\n", prose(root.Long))
	p.table("Command", "Does")
	for _, cmd := range commands {
		p.row(link(code(cmd.CommandPath()), cmd.CommandPath()), prose(cmd.Short))
	}
	p.printf("\nEvery command takes `--help`. The %s have flags of their own.\n", link("controller and the webhook", "The controller and the webhook"))
	for _, cmd := range commands {
		describeCommand(p, cmd)
	}
	return describeProcesses(p)
}

// leaves are the commands that are no groups.
func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, leaves(child)...)
		}
	}
	return all
}

func describeCommand(p *page, cmd *cobra.Command) {
	p.printf("\n## %s\n\n%s\n\n%s\n", cmd.CommandPath(), code(cmd.UseLine()), prose(cmp.Or(cmd.Long, cmd.Short+".")))
	p.printf("\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	if !cmd.HasAvailableFlags() {
		return
	}
	p.table("Flag", "Default", "Meaning")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		kind, usage := pflag.UnquoteUsage(flag)
		name := code(strings.TrimSpace("--" + flag.Name + " " + kind))
		if flag.Shorthand != "" {
			name = code("-"+flag.Shorthand) + ", " + name
		}
		value := strings.Trim(flag.DefValue, "[]")
		if value == "false" || value == "0" || value == "0s" {
			value = ""
		}
		p.row(name, code(value), prose(usage))
	})
}

// helpEntry matches what package flag prints for one flag: its name, its type, its meaning and its default.
var helpEntry = regexp.MustCompile(`(?m)^  -(\S+)( \S+)?\n +\t(.*?)(?: \(default "?([^ "]+)"?\))?$`)

func describeProcesses(p *page) error {
	controller, controllerErr := helpOf(bundle.Controller())
	webhook, webhookErr := helpOf(bundle.Webhook())
	if err := errors.Join(controllerErr, webhookErr); err != nil {
		return err
	}
	p.printf("\n## The controller and the webhook\n\nThe flags of `bin/controller`:\n")
	describeFlags(p, controller, "")
	p.printf("\n`bin/webhook` has the same, without those of the bundled reconcilers. These differ:\n")
	describeFlags(p, webhook, controller)
	return nil
}

// describeFlags leaves out the entries that known has too.
func describeFlags(p *page, help, known string) {
	p.table("Flag", "Default", "Meaning")
	for _, entry := range helpEntry.FindAllStringSubmatch(help, -1) {
		if !strings.Contains(known, entry[0]+"\n") {
			p.row(code("--"+entry[1]+entry[2]), code(entry[4]), prose(entry[3]))
		}
	}
}

// helpOf returns what the program's --help prints, which goes to standard output and nowhere else.
func helpOf(program stack.Program) (string, error) {
	file, err := os.CreateTemp("", "help-")
	if err != nil {
		return "", err
	}
	defer func(stdout *os.File) { os.Stdout = stdout; _ = file.Close(); _ = os.Remove(file.Name()) }(os.Stdout)
	os.Stdout = file
	program.Args, program.Flags = []string{"--help"}, version.WithFlag(program.Flags, program.Name)
	if err := program.Run(context.Background(), program.Definitions...); err != nil {
		return "", err
	}
	help, err := os.ReadFile(file.Name())
	if n := len(helpEntry.FindAll(help, -1)); err == nil && (n == 0 || n != strings.Count(string(help), "\n  -")) {
		err = errors.New("cannot read the flags in the help of " + program.Name)
	}
	return string(help), err
}
