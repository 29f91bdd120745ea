// kstatus is content once a Job starts, but what depends on a task must wait for its end.
isHealth: len([
	if context.output.status.conditions != _|_
	for c in context.output.status.conditions
	if c.type == "Complete" && c.status == "True" {c},
]) > 0
