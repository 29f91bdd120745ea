package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-dev/trimtab/internal/cli/uninstall"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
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
	noSave      bool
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
are deleted with the CRDs. They are first saved in a file: applied to a later
installation, they take their workloads back.

It shows what it will do, and asks first. It does not begin if a kind cannot be
searched, a rollout is under way, or a controller runs outside the Deployments.
Exits with 0 once Trimtab has gone, 1 if it refused or did not finish, and 2 if
nothing could be tried. Run it again to finish after an interruption.`,
		Example: `  trimtab uninstall --dry-run

  # Without a question, and with another file for the copy of what is deleted.
  trimtab uninstall --yes --save staging.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.connection.addClusterFlags(cmd)
	c.output = addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	flags := cmd.Flags()
	flags.StringVar(&c.Namespace, "system-namespace", stack.Namespace, "where Trimtab is installed")
	flags.BoolVar(&c.dryRun, "dry-run", false, "only show what would change")
	flags.BoolVarP(&c.yes, "yes", "y", false, "ask no question")
	flags.StringVar(&c.save, "save", defaultSaveFile, "write the objects that are deleted to this `file`, for 'kubectl apply --server-side'")
	flags.BoolVar(&c.noSave, "no-save", false, "keep no copy of the objects that are deleted")
	flags.BoolVar(&c.AbandonRollouts, "abandon-rollouts", false, "go ahead during a rollout, and leave its canaries and route weights as they are")
	flags.StringSliceVar(&c.SkipGroups, "skip-group", nil, "do not search this API `group`, as when its aggregated API is down; its objects are not released")
	flags.DurationVar(&c.Timeout, "timeout", 5*time.Minute, "how long each wait may take, such as for the processes to stop")
	return cmd
}

func (c *uninstallCommand) check(cmd *cobra.Command) error {
	switch {
	case c.Timeout <= 0:
		return errors.New("--timeout must be more than 0")
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return fmt.Errorf("--system-namespace %q is not a valid namespace name", c.Namespace)
	case slices.ContainsFunc(c.SkipGroups, func(group string) bool { return len(validation.IsDNS1123Subdomain(group)) > 0 }):
		return fmt.Errorf("--skip-group takes API groups with no version, such as metrics.k8s.io, not %q", c.SkipGroups)
	case c.save == "-" || c.save == "":
		return errors.New("--save needs the name of a file")
	case c.noSave && cmd.Flags().Changed("save"):
		return errors.New("give either --save or --no-save")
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
	plan, err := c.plan(cmd.Context(), u)
	if err != nil {
		return err
	}
	if err := c.show(cmd, plan); err != nil {
		return err
	}
	if err := refusal(plan); err != nil {
		return err
	}
	if plan.Empty() {
		c.Progress("Trimtab is not installed at %s.", config.Host)
		return nil
	}
	var file *savedObjects
	if !c.noSave && len(plan.Identity) > 0 {
		if file, err = openSavedObjects(c.save, plan.Identity); err != nil {
			return err
		}
	}
	if c.dryRun {
		c.Progress("Dry run: nothing was changed.")
		return nil
	}
	if !c.yes {
		if err := c.confirm(cmd, u, config.Host); err != nil {
			return err
		}
	}
	return c.carryOut(cmd.Context(), u, file, config.Host)
}

func (c *uninstallCommand) plan(ctx context.Context, u *uninstall.Uninstaller) (uninstall.Plan, error) {
	plan, err := u.Plan(ctx)
	if ctx.Err() != nil {
		err = findingf("interrupted; nothing was changed")
	}
	return plan, err
}

func refusal(plan uninstall.Plan) error {
	if len(plan.Problems) == 0 {
		return nil
	}
	var problems []error
	for _, problem := range plan.Problems {
		problems = append(problems, errors.New(problem))
	}
	return incomplete(problems, "nothing was changed")
}

// carryOut takes a nil file for none.
func (c *uninstallCommand) carryOut(ctx context.Context, u *uninstall.Uninstaller, file *savedObjects, server string) error {
	var save uninstall.Save
	if file != nil {
		save = file.add
	}
	err := u.Run(ctx, save)
	if file != nil && len(file.objects) > 0 {
		c.Progress("Saved %d objects in %s.", len(file.objects), file.path)
	}
	const again = "run it again, in this folder and with the same flags, to finish"
	switch {
	case err == nil:
		c.Progress("Trimtab is uninstalled from %s. The namespace %s stays, with whatever else it holds.", server, c.Namespace)
		return nil
	case ctx.Err() != nil:
		return findingf("interrupted: %s", again)
	}
	return incomplete(causes(err), "the uninstall is incomplete, and no workload was deleted: %s", again)
}

func incomplete(problems []error, format string, args ...any) error {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(append(problems, findingf(format, args...))...)
}

// confirm plans again after a yes, since a rollout or a controller may have started while it waited.
func (c *uninstallCommand) confirm(cmd *cobra.Command, u *uninstall.Uninstaller, server string) error {
	question := fmt.Sprintf("Uninstall Trimtab from %s, and save your objects in %s? [y/N]", server, c.save)
	if c.noSave {
		question = fmt.Sprintf("Uninstall Trimtab from %s, and keep no copy of your objects? [y/N]", server)
	}
	switch answer, err := ask(cmd, question); {
	case errors.Is(err, io.EOF):
		return usageError(cmd, errors.New("there is no one to ask: give --yes to uninstall"))
	case err != nil || answer != "y" && answer != "yes":
		return findingf("cancelled; nothing was changed")
	}
	plan, err := c.plan(cmd.Context(), u)
	if err != nil {
		return err
	}
	return refusal(plan)
}

// ask returns a line in lower case. A read cannot be cancelled, so an interruption leaves it behind.
func ask(cmd *cobra.Command, question string) (string, error) {
	cmd.PrintErr(terminalSafe(question), " ")
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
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
