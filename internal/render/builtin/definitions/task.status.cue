message: [
	if context.output.status.conditions != _|_
	for c in context.output.status.conditions
	if c.type == "Failed" && c.status == "True" {"Job failed: \(*c.reason | "no reason given")"},
	"Succeeded: \(*context.output.status.succeeded | 0)/\(*context.output.spec.completions | 1)",
][0]
