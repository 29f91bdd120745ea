package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

type options struct {
	config, examples, account, kubeconfig string
	program                               []string
}

func main() {
	var o options
	flag.StringVar(&o.config, "config", "", "the `folder` of CRDs and RBAC, applied before the program starts")
	flag.StringVar(&o.examples, "examples", "", "a `folder` of objects to apply once it has, and to report on")
	flag.StringVar(&o.account, "service-account", "", "the `NAMESPACE/NAME` that the program acts as (default: the administrator)")
	flag.StringVar(&o.kubeconfig, "write-kubeconfig", "", "the `file` that holds the administrator's kubeconfig meanwhile (default: a temporary one)")
	flag.Parse()
	if o.program = flag.Args(); o.config == "" || len(o.program) == 0 || o.account != "" && strings.Count(o.account, "/") != 1 {
		fmt.Fprintln(os.Stderr, "usage: localrun --config DIR [--examples DIR] [--service-account NAMESPACE/NAME] [--write-kubeconfig FILE] -- PROGRAM [ARG...]")
		os.Exit(2)
	}
	// Later signals are swallowed too: make passes on one that the whole group has had, and stopping takes a bounded time.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe, as after Ctrl-C to `make run | tee`, must not cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, o)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "localrun:", err)
		os.Exit(1)
	}
}
