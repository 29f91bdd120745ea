// Objects as they are written. The first is the workload, which traits patch.
parameter: objects: [...{apiVersion: string, kind: string, ...}]

errs: [if len(parameter.objects) == 0 {"objects is empty: give at least one object"}]

output: {for i, object in parameter.objects if i == 0 {object}}

outputs: {for i, object in parameter.objects if i > 0 {"objects-\(i)": object}}
