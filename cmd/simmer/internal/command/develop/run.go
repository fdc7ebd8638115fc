package develop

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/cmd/simmer/internal/command/route"
	"simmer.dev/simmer/cmd/simmer/internal/local"
	"simmer.dev/simmer/cmd/simmer/internal/project"
	"simmer.dev/simmer/runtimes/exec/exechandler"
)

const (
	// SupervisorName is the first argument that has the CLI stand in for simmer-supervisor, which is not installed beside it.
	SupervisorName = "supervisor"
	// debugTimeout is for a function that may stand at a breakpoint.
	debugTimeout = 24 * time.Hour
)

type runOptions struct {
	local.Config
	entry     function.EntryFlags
	variables []string
	route     route.Flags
}

// NewRunCommand returns simmer run.
func NewRunCommand(a *cli.App) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [PATH] [-- INTERPRETER [ARG...]]",
		Short: "Serve a function on this machine, and reload it on each save",
		Long: `Serve a function on this machine, and reload it on each save.

PATH is a file or folder, by default the current one. It runs under the loader
and the router that a cluster has, on loopback, and needs no cluster. Packages
come from the nearest .venv, or from node_modules. On each save it compiles
TypeScript and Go, and runs a build script, as a cluster's build would.`,
		Example: `  # Serve the current folder at http://127.0.0.1:8080/
  simmer run

  # One file behind a route, with a variable
  simmer run users.py --port 9000 --route '/users/{id}' --set-env LOG_LEVEL=debug

  # Stop at breakpoint() in Python, or open Node.js's inspector
  simmer run --debug

  # Choose the interpreter and its arguments
  simmer run --debug -- .venv/bin/python -m debugpy --listen 5678`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.parse(cmd, args); err != nil {
				return err
			}
			return runLocally(cmd.Context(), a, o.Config)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Port, "port", 8080, "Port on 127.0.0.1, or 0 for any free one")
	cli.AddRuntimeFlag(cmd, &o.Runtime, "Runtime, if the files do not make it plain")
	o.entry.AddTo(flags)
	flags.StringArrayVar(&o.variables, "set-env", nil, "Set a variable, as `NAME=VALUE`")
	flags.DurationVar(&o.Timeout, "timeout", time.Minute, "How long a call may run before its response begins")
	flags.DurationVar(&o.LoadTimeout, "load-timeout", time.Minute, "How long the code may take to import")
	flags.Int32Var(&o.Concurrency, "concurrency", 16, "Calls that run at once")
	flags.BoolVar(&o.Debug, "debug", false, "Run the files in place with no timeouts, give Python the terminal's input, and start Node.js with --inspect")
	flags.BoolVar(&o.NoBuild, "no-build", false, "Run the source as it is, even with TypeScript, Go or a build script")
	o.route.AddTo(cmd, "route")
	return cmd
}

func (o *runOptions) parse(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, o.Interpreter = args[:dash], args[dash:]
	}
	o.Source = "."
	switch {
	case len(args) > 1:
		return clierr.Usagef("expected one file or folder, but got %q", args)
	case o.Port < 0 || o.Port > 65535:
		return clierr.Usagef("--port must be from 0 to 65535")
	case o.Timeout < time.Millisecond || o.LoadTimeout < time.Millisecond:
		return clierr.Usagef("--timeout and --load-timeout must be at least 1ms")
	case o.Concurrency < 1:
		return clierr.Usagef("--concurrency must be at least 1")
	case len(args) == 1:
		o.Source = args[0]
	}
	if o.Debug {
		for name, limit := range map[string]*time.Duration{"timeout": &o.Timeout, "load-timeout": &o.LoadTimeout} {
			if !cmd.Flags().Changed(name) {
				*limit = debugTimeout
			}
		}
	}
	if err := o.entry.Check(); err != nil {
		return err
	}
	var spec v1alpha1.FunctionSpec
	o.entry.ApplyTo(&spec)
	o.Handler, o.Interface, o.Command = spec.Handler, string(spec.Interface), spec.Command
	o.Name = project.Name(o.Source)
	o.Route = v1alpha1.RouteSpec{Function: o.Name, Prefix: "/"}
	if err := o.route.ApplyTo(&o.Route); err != nil {
		return err
	}
	var err error
	o.Env, err = function.ParseVariables(o.variables)
	return err
}

func runLocally(ctx context.Context, a *cli.App, config local.Config) (err error) {
	if mode, _ := exechandler.Split(config.Handler); mode != "" {
		config.Runtime = cmp.Or(config.Runtime, api.RuntimeExec)
	}
	given := config.Runtime
	detected, err := project.Runtime(ctx, config.Source)
	config.Runtime = cmp.Or(config.Runtime, detected)
	// A command needs no interpreter of ours, and only a node pool compiles its TypeScript.
	if len(config.Command) > 0 && len(config.Interpreter) == 0 && given == "" && detected != api.RuntimeNode {
		config.Runtime = api.RuntimeExec
	}
	switch {
	case err != nil && !errors.Is(err, project.ErrUnknownRuntime):
		return err
	case config.Runtime == "":
		return clierr.WithHint(err, "Name it with --runtime, or start a project with 'simmer init'.")
	case config.Runtime == api.RuntimeExec && len(config.Interpreter) > 0:
		return clierr.Usagef("the exec runtime takes no interpreter after --; a script names its own after #!")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	config.Supervisor = []string{self, SupervisorName}
	config.Stdin, config.Stdout, config.Stderr = a.Stdin, a.Stdout, a.Stderr
	return local.Run(ctx, config)
}
