package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/validation"
)

const usage = "usage: localrun [--config PATH]... [--examples PATH]... [--service-account NAMESPACE/NAME] [--write-kubeconfig FILE] [--await-ready] -- PROGRAM [ARG...]"

type options struct {
	config, examples   []string
	namespace, account string
	kubeconfig         string
	awaitReady         bool
	program            []string
}

// parseFlags reports a fault itself.
func parseFlags(args []string) (o options, err error) {
	flags := flag.NewFlagSet("localrun", flag.ContinueOnError)
	flags.Usage = func() { say(usage); flags.PrintDefaults() }
	collect := func(paths *[]string) func(string) error {
		return func(path string) error { *paths = append(*paths, path); return nil }
	}
	flags.Func("config", "the `PATH` of a file or folder to apply before the program starts, such as CRDs and RBAC", collect(&o.config))
	flags.Func("examples", "the `PATH` of a file or folder to apply once it has, and to report on", collect(&o.examples))
	flags.Func("service-account", "the `NAMESPACE/NAME` that the program acts as (default: the administrator)", func(value string) error {
		o.namespace, o.account, _ = strings.Cut(value, "/")
		if len(validation.IsDNS1123Label(o.namespace))+len(validation.IsDNS1123Subdomain(o.account)) > 0 {
			return errors.New("it must be NAMESPACE/NAME")
		}
		return nil
	})
	flags.StringVar(&o.kubeconfig, "write-kubeconfig", "", "the `FILE` that holds the administrator's kubeconfig meanwhile (default: a temporary one)")
	flags.BoolVar(&o.awaitReady, "await-ready", false, "apply the examples only once the program, which takes --probe-address, is ready")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if o.program = flags.Args(); len(o.program) == 0 {
		err = errors.New("name a program to run")
		say("localrun: %v\n%s", err, usage)
	}
	return o, err
}

func main() {
	o, err := parseFlags(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	// Later signals are swallowed too: make passes on one that the whole group has had, and stopping takes a bounded time.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe, as after Ctrl-C to `make run | tee`, must not cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err = run(ctx, o)
	interrupted := ctx.Err() != nil
	stop()
	if err == nil || interrupted {
		return
	}
	fmt.Fprintln(os.Stderr, "localrun:", err)
	if errors.As(err, &unusable{}) {
		os.Exit(2)
	}
	os.Exit(1)
}
