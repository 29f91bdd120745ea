package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/stack"
	"github.com/trimtab-dev/trimtab/internal/uninstall"
)

const (
	defaultSaveFile = "trimtab-saved.yaml"
	// maxProblems keeps one cause, such as a missing permission, from filling the screen.
	maxProblems = 20
)

type uninstallCommand struct {
	uninstall.Options
	connection  connectionFlags
	output      *outputFlag
	dryRun, yes bool
	save        string
}

func newUninstallCommand() *cobra.Command {
	c := &uninstallCommand{}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Trimtab from a cluster, and keep every workload",
		Long: `Stop the controller and the webhook, release all that Applications and bindings
made, and then delete Trimtab's roles and CRDs. Workloads stay as they are, here
and in Targets. So do the system namespace and app.k8s.io Applications.

Your Applications, bindings, definitions and all other objects of Trimtab's kinds
are deleted with the CRDs. --save writes them to a file: applied to a later
installation, they take their workloads back.

It shows what it will do, and asks first. It does not begin if a kind cannot be
searched, a rollout is under way, or a controller runs outside the Deployments.
Exits with 0 once Trimtab has gone, 1 if it refused or did not finish, and 2 if
nothing could be tried. Run it again to finish after an interruption.`,
		Example: `  trimtab uninstall --dry-run

  # Without a question, and with a copy of what is deleted.
  trimtab uninstall --yes --save trimtab-saved.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.connection.addClusterFlags(cmd)
	c.output = addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	flags := cmd.Flags()
	flags.StringVar(&c.Namespace, "system-namespace", stack.Namespace, "where Trimtab is installed")
	flags.BoolVar(&c.dryRun, "dry-run", false, "only show what would change")
	flags.BoolVarP(&c.yes, "yes", "y", false, "ask no question")
	flags.StringVar(&c.save, "save", "", "write the objects that are deleted to this `file`, for 'kubectl apply --server-side'")
	flags.BoolVar(&c.AbandonRollouts, "abandon-rollouts", false, "go ahead during a rollout, and leave its canaries and route weights as they are")
	flags.DurationVar(&c.Timeout, "timeout", 5*time.Minute, "how long each wait may take, such as for the processes to stop")
	return cmd
}

func (c *uninstallCommand) check(cmd *cobra.Command) error {
	switch {
	case c.Timeout <= 0:
		return errors.New("--timeout must be more than 0")
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return fmt.Errorf("--system-namespace %q is no namespace name", c.Namespace)
	case c.save == "-" || c.save == "" && cmd.Flags().Changed("save"):
		return errors.New("--save needs the name of a file")
	}
	return nil
}

func (c *uninstallCommand) run(cmd *cobra.Command) error {
	if err := c.check(cmd); err != nil {
		return usageError(cmd, err)
	}
	config, _, err := c.connection.load()
	if err != nil {
		return err
	}
	c.Progress = func(format string, args ...any) { cmd.PrintErrln(terminalSafe(fmt.Sprintf(format, args...))) }
	u, err := uninstall.New(config, c.Options)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	plan, err := u.Plan(ctx)
	if ctx.Err() != nil {
		return findingf("interrupted; nothing was changed")
	} else if err != nil {
		return err
	}
	if err := c.show(cmd, plan); err != nil {
		return err
	}
	switch {
	case len(plan.Problems) > 0:
		var problems []error
		for _, problem := range plan.Problems {
			problems = append(problems, errors.New(problem))
		}
		return incomplete(problems, "nothing was changed")
	case plan.Empty():
		c.Progress("Trimtab is not installed at %s.", config.Host)
		return nil
	}
	file, err := c.confirm(cmd, plan, config.Host)
	if err != nil {
		return err
	}
	if c.dryRun {
		c.Progress("Dry run: nothing was changed.")
		return nil
	}
	var save uninstall.Save
	if file != nil {
		save = file.add
	}
	if err = u.Run(ctx, save); ctx.Err() != nil {
		return incomplete(nil, "interrupted: run it again, with the same flags%s, to finish", c.saveHint(cmd))
	} else if err != nil {
		return incomplete(causes(err), "the uninstall is incomplete, and no workload was deleted: run it again, with the same flags%s, to finish", c.saveHint(cmd))
	}
	if file != nil && len(file.objects) > 0 {
		c.Progress("Saved %d objects in %s.", len(file.objects), file.path)
	}
	c.Progress("Trimtab is uninstalled. The namespace %s stays, with whatever else it holds.", c.Namespace)
	return nil
}

func (c *uninstallCommand) saveHint(cmd *cobra.Command) string {
	if c.save == "" || cmd.Flags().Changed("save") {
		return ""
	}
	return " and --save " + c.save
}

func incomplete(problems []error, format string, args ...any) error {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(append(problems, findingf(format, args...))...)
}

// confirm returns nil for no file. One that cannot be used is refused before anything has changed.
func (c *uninstallCommand) confirm(cmd *cobra.Command, plan uninstall.Plan, server string) (*savedObjects, error) {
	if !c.yes && !c.dryRun {
		answers := bufio.NewReader(cmd.InOrStdin())
		answer, err := ask(cmd, answers, "Uninstall Trimtab from "+server+"? [y/N]")
		switch {
		case errors.Is(err, io.EOF):
			return nil, usageError(cmd, errors.New("there is no one to ask: give --yes to uninstall"))
		case err != nil || answer != "y" && answer != "yes":
			return nil, findingf("cancelled; nothing was changed")
		}
		if c.save == "" && len(plan.Objects) > 0 {
			answer, err := ask(cmd, answers, fmt.Sprintf("Save your %d objects in %s first? [Y/n]", len(plan.Objects), defaultSaveFile))
			if err != nil && !errors.Is(err, io.EOF) {
				return nil, findingf("cancelled; nothing was changed")
			}
			if answer != "n" && answer != "no" {
				c.save = defaultSaveFile
			}
		}
	}
	if c.save == "" || len(plan.Identity) == 0 {
		return nil, nil
	}
	return openSavedObjects(c.save, plan.Identity)
}

// ask returns a line in lower case. A read cannot be cancelled, so an interruption leaves it behind.
func ask(cmd *cobra.Command, answers *bufio.Reader, question string) (string, error) {
	cmd.PrintErr(terminalSafe(question), " ")
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = answers.ReadString('\n')
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		cmd.PrintErrln()
		return "", context.Cause(cmd.Context())
	case err := <-done:
		if err != nil {
			cmd.PrintErrln()
		}
		if line != "" {
			err = nil
		}
		return strings.ToLower(strings.TrimSpace(line)), err
	}
}
