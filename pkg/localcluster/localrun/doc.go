// Package main is the command localrun, which runs a controller's program on a local control plane until it is
// interrupted. It is what `make run` calls in a repository that `trimtab new` wrote.
//
//	localrun [--config PATH]... [--examples PATH]... [--service-account NAMESPACE/NAME] [--write-kubeconfig FILE] [--await-ready] -- PROGRAM [ARG...]
//
// A PATH is a file of YAML or JSON, or a folder of them, without its hidden files and its subfolders. In order, localrun:
//
//  1. Applies --config, leaving out the Deployments, StatefulSets and DaemonSets whose image ko has yet to build.
//  2. Starts the program, with KUBECONFIG set. With --service-account the program acts as that account, whose
//     namespace is its SYSTEM_NAMESPACE, and otherwise as the administrator.
//  3. Writes the administrator's kubeconfig to --write-kubeconfig, and removes it at the end. A file that another run is
//     using, or that localrun did not write, is refused.
//  4. With --await-ready, waits until the program's /readyz passes, and says what it is waiting for. A Trimtab process
//     is ready once its webhooks are registered. The program is given a free port, unless it has a --probe-address.
//  5. Applies --examples.
//  6. Reports each change to the examples' Ready conditions.
//
// When interrupted, it sends the program SIGTERM, and kills it after five seconds. Neither the control plane, the
// program nor the processes in its group outlive localrun, even if that is killed.
//
// It exits with 0 when interrupted or when the program does; with 2 if a flag or a file is unusable, which is found
// before anything starts; and with 1 if the program or the control plane fails, or the server refuses an object.
package main
