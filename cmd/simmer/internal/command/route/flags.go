package route

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/internal/spec/routepath"
)

// Flags are the flags that set a Route's spec.
type Flags struct {
	set *pflag.FlagSet
	// pathFlag is the name of the flag for spec.path.
	pathFlag string

	path, prefix, host string
	keepPrefix, async  bool
	methods            []string
}

// AddTo adds all the flags to cmd.
func (f *Flags) AddTo(cmd *cobra.Command, pathFlag string) {
	f.set, f.pathFlag = pflag.NewFlagSet("route", pflag.ContinueOnError), pathFlag
	f.set.StringVar(&f.path, pathFlag, "", "Serve this path, which may hold {name} or {name:regexp}")
	f.set.StringVar(&f.prefix, "prefix", "", "Serve this path and everything below it")
	f.set.BoolVar(&f.keepPrefix, "keep-prefix", false, "Let the function see the prefix as part of the path")
	f.set.StringVar(&f.host, "host", "", "Serve only this host name")
	f.set.StringSliceVar(&f.methods, "method", nil, "Serve only these HTTP methods")
	f.set.BoolVar(&f.async, "async", false, "Let callers who are not authenticated store a call with Prefer: respond-async")
	cmd.Flags().AddFlagSet(f.set)
}

// Given reports whether the command line has any of the flags.
func (f *Flags) Given() bool { return cli.AnyChanged(f.set) }

// ApplyTo sets the fields whose flags were given, and checks the result as the
// webhook would.
func (f *Flags) ApplyTo(spec *v1alpha1.RouteSpec) error {
	switch {
	case f.path != "" && f.prefix != "":
		return clierr.Usagef("give only one of --%s and --prefix", f.pathFlag)
	case f.path != "":
		spec.Path, spec.Prefix, spec.KeepPrefix = f.path, "", false
	case f.prefix != "":
		spec.Path, spec.Prefix = "", f.prefix
	case spec.Path == "" && spec.Prefix == "", f.set.Changed(f.pathFlag), f.set.Changed("prefix"):
		return clierr.Usagef("a route needs a path: give --%s or --prefix", f.pathFlag)
	}
	var methods []string
	for _, method := range f.methods {
		method = strings.ToUpper(strings.TrimSpace(method))
		if !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	cli.SetIfGiven(f.set, "method", &spec.Methods, methods)
	cli.SetIfGiven(f.set, "keep-prefix", &spec.KeepPrefix, f.keepPrefix)
	cli.SetIfGiven(f.set, "host", &spec.Host, f.host)
	cli.SetIfGiven(f.set, "async", &spec.Async, f.async)
	if _, problems := routepath.Compile(spec); len(problems) > 0 {
		return clierr.Usagef("invalid route: %w", problems.ToAggregate())
	}
	return nil
}

// targetFlags are the flags that name a route's functions.
type targetFlags struct {
	function         string
	weights, headers []string
}

func (f *targetFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.function, "function", "", "Function to call")
	flags.StringSliceVar(&f.weights, "target", nil, "Share the requests between functions, each given as FUNCTION=WEIGHT")
	flags.StringArrayVar(&f.headers, "target-header", nil, "Send requests with a header to one target, as 'FUNCTION=Name: value'; may be repeated")
}

func (f *targetFlags) applyTo(spec *v1alpha1.RouteSpec) error {
	if (f.function == "") == (len(f.weights) == 0) {
		return clierr.Usagef("give one of --function and --target")
	}
	spec.Function = f.function
	for _, value := range f.weights {
		function, number, _ := strings.Cut(value, "=")
		weight, err := strconv.ParseUint(number, 10, 31)
		if err != nil || function == "" {
			return clierr.Usagef("--target %q must be a function and a whole number, such as cart=90", value)
		}
		spec.Targets = append(spec.Targets, v1alpha1.RouteTarget{Function: function, Weight: int32(weight)})
	}
	for _, value := range f.headers {
		function, header, _ := strings.Cut(value, "=")
		name, text, ok := strings.Cut(header, ":")
		at := slices.Index(spec.Functions(), function)
		if !ok || at < 0 || len(spec.Targets) == 0 {
			return clierr.Usagef("--target-header %q must be of the form 'FUNCTION=Name: value', for a function that a --target names", value)
		}
		if spec.Targets[at].Headers == nil {
			spec.Targets[at].Headers = map[string]string{}
		}
		spec.Targets[at].Headers[name] = strings.TrimSpace(text)
	}
	return nil
}
