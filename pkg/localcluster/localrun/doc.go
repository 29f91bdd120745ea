// Package main is the command localrun, which runs a controller's program on a local control plane until it is
// interrupted. It is what `make run` calls in a repository that `trimtab new` wrote.
//
//	localrun --config DIR [--examples DIR] [--service-account NAMESPACE/NAME] [--write-kubeconfig FILE] -- PROGRAM [ARG...]
//
// It applies the YAML and JSON files in --config, leaving out the Deployments whose image ko has yet to build, and
// starts the program with a KUBECONFIG that acts as the ServiceAccount. It then applies --examples and reports each
// change to their Ready conditions. It leaves no process or file behind.
//
// It exits with 0 when interrupted, 1 if the program or the control plane fails, and 2 for a bad command line.
package main
