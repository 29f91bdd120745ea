package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

func newPodmetaCommand() *cobra.Command {
	return newGroup("podmeta", "Inspect how pod metadata is resolved, and wait for its policy",
		newExplainCommand(),
		newPolicyVersionCommand(),
		newPolicyWaitCommand(),
	)
}

type explainOptions struct {
	files                     *fileFlags
	output                    *outputFlag
	preset, policy, namespace string
	backfill, failOnConflict  bool
}

func newExplainCommand() *cobra.Command {
	o := &explainOptions{}
	cmd := &cobra.Command{
		Use:   "explain -f FILE [NAME...]",
		Short: "Show a pod's values, where they come from, and what would be filled in",
		Long: `Show a pod's values, where they come from, and what would be filled in. No cluster is needed.

Every Pod and workload in the input is explained, or only the named ones. Give
Namespaces, controllers and placeholders' owning Pods alongside where they matter.`,
		Example: `  trimtab podmeta explain -f pod.yaml --preset yunikorn
  kubectl get pod driver -o yaml | trimtab podmeta explain -f - --policy config-podmeta.yaml --backfill`,
		RunE: o.run,
	}
	o.files = addFileFlags(cmd)
	o.output = addOutputFlag(cmd, formatText, formatJSON, formatYAML)
	flags := cmd.Flags()
	flags.StringVar(&o.preset, "preset", podmeta.PresetAnnotationsFirst, "the rules to use: annotations-first or yunikorn")
	flags.StringVar(&o.policy, "policy", "", "a file with the ConfigMap config-podmeta, or with just its keys")
	flags.StringVarP(&o.namespace, "namespace", "n", "default", "the namespace of objects that name none")
	flags.BoolVar(&o.backfill, "backfill", false, "plan for pods that exist already, not for admission")
	flags.BoolVar(&o.failOnConflict, "fail-on-conflict", false, "exit with 1 if any sources disagree")
	completeFlag(cmd, "preset", oneOf(podmeta.PresetAnnotationsFirst, podmeta.PresetYuniKorn))
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, names []string) error {
	policy, err := o.loadPolicy(cmd)
	if err != nil {
		return err
	}
	if len(names) > 0 && len(o.files.paths) == 0 {
		return usageError(cmd, errors.New("files are given with -f"))
	}
	in, err := readPods(cmd, o.files, cmp.Or(o.namespace, "default"), names)
	if err != nil {
		return err
	}
	planFor := policy.Admit
	if o.backfill {
		planFor = policy.Backfill
	}
	explained, conflicted := 0, 0
	for _, pod := range in.pods {
		if len(names) > 0 && !slices.Contains(names, pod.name) {
			continue
		}
		s := in.subject(pod)
		if policy.NeedsNamespace() && !s.namespaceGiven {
			warnf(cmd, "%s: the policy reads Namespace %s, which is not in the input; taking it to have no labels or annotations", s.title(), s.input.Namespace)
		}
		if ref := podmeta.PlaceholderOwner(s.input.Pod); ref != nil && s.input.Owner == nil {
			warnf(cmd, "%s: the placeholder's owner, Pod %s, is not in the input", s.title(), ref.Name)
		}
		e := explanation{podSubject: s, mode: policy.Mode(), values: policy.Resolve(s.input), plan: planFor(s.input)}
		if slices.ContainsFunc(e.values, func(v podmeta.Value) bool { return len(v.Conflicts) > 0 }) {
			conflicted++
		}
		if err := e.write(cmd.OutOrStdout(), o.output, explained == 0); err != nil {
			return err
		}
		explained++
	}
	if o.failOnConflict && conflicted > 0 {
		return findingf("sources disagree in %d of %d objects", conflicted, explained)
	}
	return nil
}

func (o *explainOptions) loadPolicy(cmd *cobra.Command) (*podmeta.Policy, error) {
	switch {
	case !cmd.Flags().Changed("policy"):
		policy, err := podmeta.Preset(o.preset)
		if err != nil {
			return nil, usageError(cmd, errors.New("--preset must be annotations-first or yunikorn, not '"+o.preset+"'"))
		}
		return policy, nil
	case cmd.Flags().Changed("preset"):
		return nil, usageError(cmd, errors.New("give --preset or --policy, not both"))
	case o.policy == "":
		return nil, usageError(cmd, errors.New("--policy needs a file"))
	case o.policy == "-" && slices.Contains(o.files.paths, "-"):
		return nil, usageError(cmd, errors.New("-f and --policy cannot both read standard input"))
	}
	return readPodmetaPolicy(cmd, o.policy)
}
