package command_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		commands = append(commands, allCommands(child)...)
	}
	return commands
}

// lineOf returns the arguments that run cmd.
func lineOf(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "simmer") }

// oneOfEach returns an object of each kind that a command can name.
func oneOfEach(name string) []client.Object {
	deployment := &appsv1.Deployment{ObjectMeta: commandtest.Named(name)}
	deployment.Spec.Template.Labels = map[string]string{api.LabelEnvironment: name}
	objects := []client.Object{
		commandtest.NewFunction(name), commandtest.NewRoute(name, v1alpha1.RouteSpec{Function: "other", Path: "/" + name}), &v1alpha1.Trigger{ObjectMeta: commandtest.Named(name)}, deployment,
	}
	for _, obj := range objects {
		obj.SetLabels(map[string]string{"app": name})
	}
	return objects
}

func TestEveryHelpPageHasAnExampleOfItsCommand(t *testing.T) {
	f := commandtest.New(t)
	for _, cmd := range allCommands(command.Tree()) {
		page := f.Run(0, lineOf(cmd), "--help").Stdout
		_, examples, _ := strings.Cut(page, "\nExamples:\n")
		examples, _, _ = strings.Cut(examples, "Flags:\n")
		if cmd.Short == "" || !regexp.MustCompile(`simmer( \S+)? `+cmd.Name()+`|^ +# .*\n +simmer `).MatchString(examples) {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		if other := f.Run(0, "help "+lineOf(cmd)).Stdout; !strings.Contains(other, examples) {
			t.Errorf("simmer help%s printed\n%s", lineOf(cmd), other)
		}
	}
}

func TestThePluginCallsItselfKubectlSimmer(t *testing.T) {
	f := commandtest.New(t)
	run := func(line ...string) string {
		streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
		command.Run(f.Context(), line, streams)
		return stdout.String() + stderr.String()
	}
	var names []string
	for _, cmd := range command.Tree().Commands() {
		names = slices.Concat(names, []string{cmd.Name()}, cmd.Aliases, cmd.SuggestFor)
	}
	bare := regexp.MustCompile(`.*\bsimmer (` + strings.Join(names, "|") + `)\b.*`)
	for _, cmd := range allCommands(command.Tree()) {
		if strings.HasPrefix(lineOf(cmd), " completion ") {
			continue // Cobra's pages on a script that only the program itself uses.
		}
		page := run(slices.Concat([]string{"/bin/kubectl-simmer"}, strings.Fields(lineOf(cmd)), []string{"--help"})...)
		if line := bare.FindString(strings.ReplaceAll(page, "kubectl simmer", "")); line != "" || !strings.Contains(page, "kubectl simmer"+lineOf(cmd)) {
			t.Errorf("the page of %s does not name the plugin: %s", cmd.CommandPath(), line)
		}
	}
	if got := run("kubectl-simmer.exe", "invoke"); !strings.Contains(got, "'kubectl simmer function invoke'") || !strings.Contains(got, "See 'kubectl simmer --help'") {
		t.Errorf("a mistake got %q", got)
	}
	if got := run("kubectl_complete-simmer", "fn", "lis"); !strings.HasPrefix(got, "list\t") {
		t.Errorf("kubectl got the completions %q", got)
	}
	f.Prepare = func(a *cli.App) { a.Program = "kubectl simmer" }
	f.Run(clierr.ExitFailure, "fn history absent -n team --kubeconfig kubeconfig").Says("'kubectl simmer function list -n team --kubeconfig kubeconfig'")
}

func TestEveryMistypedCommandAndFlagGetsASuggestion(t *testing.T) {
	f := commandtest.New(t)
	for _, cmd := range allCommands(command.Tree()) {
		if cmd.HasParent() {
			for _, line := range []string{"%sx", "%sx --help", "%sx name --flag", "help %sx"} {
				f.Run(clierr.ExitUsage, fmt.Sprintf(line, lineOf(cmd))).Prints().Says("did you mean " + cmd.Name() + "?")
			}
		}
		f.Run(clierr.ExitUsage, lineOf(cmd), "--namespaec=a").Prints().Says("did you mean --namespace?")
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			want := "--" + flag.Name
			if want == "--serve" {
				want += " or --server"
			}
			f.Run(clierr.ExitUsage, lineOf(cmd), "--"+flag.Name+"x").Prints().Says("did you mean " + want + "?")
		})
	}
}

func TestEveryCommandRefusesSurplusArguments(t *testing.T) {
	f := commandtest.New(t)
	for _, cmd := range allCommands(command.Tree()) {
		f.Run(clierr.ExitUsage, lineOf(cmd)+" A B C").Prints().Says(cmd.CommandPath() + " --help")
	}
}

func TestEveryFlagOfKubectlsIsSpeltItsWay(t *testing.T) {
	f := commandtest.New(t)
	shorthands := map[string]string{"output": "o", "all-namespaces": "A", "selector": "l", "filename": "f", "follow": "f"}
	for _, cmd := range allCommands(command.Tree()) {
		flags := cmd.Flags()
		for name, shorthand := range shorthands {
			if flag := flags.Lookup(name); flag != nil && flag.Shorthand != shorthand {
				t.Errorf("%s: --%s is not -%s", cmd.CommandPath(), name, shorthand)
			}
		}
		if flag := flags.Lookup("dry-run"); flag != nil && (flag.NoOptDefVal != "client" || flag.Value.Set("none") != nil) {
			t.Errorf("%s does not take --dry-run, --dry-run=client and --dry-run=none", cmd.CommandPath())
		}
		output := flags.Lookup("output")
		if output == nil {
			continue
		}
		formats := strings.Split(output.Value.Type(), "|")
		f.Run(0, "__complete "+lineOf(cmd), "-o", "").Prints(append(formats, ":4")...)
		if slices.Contains(formats, "json") != slices.Contains(formats, "yaml") {
			t.Errorf("%s prints only one of JSON and YAML", cmd.CommandPath())
		}
		if slices.Contains(formats, "wide") && flags.Lookup("no-headers") == nil {
			t.Errorf("%s prints a table, and lacks --no-headers", cmd.CommandPath())
		}
	}
}

func TestEveryNameIsCompletedAndCorrected(t *testing.T) {
	f := commandtest.New(t, append(oneOfEach("hello"), oneOfEach("shop")...)...)
	for _, cmd := range allCommands(command.Tree()) {
		if !regexp.MustCompile(`^\S+ [[(]?NAME`).MatchString(cmd.Use) || slices.Contains([]string{"create", "init"}, cmd.Name()) {
			continue
		}
		line := lineOf(cmd)
		f.Run(0, "__complete "+line, "").Prints("hello", "shop", ":4")
		f.Run(0, "__complete "+line, "h").Prints("hello", ":4")
		if second := f.Run(0, "__complete "+line, "hello", ""); strings.Contains(cmd.Use, "NAME...") {
			second.Prints("shop", ":4")
		} else {
			second.Prints(":4")
		}
		if cmd.Name() == "update" {
			line += " --timeout 1s"
		}
		f.Run(clierr.ExitFailure, line, "helo").Prints().Says(`"helo"; did you mean hello?`)
	}
}

func TestFlagsCompleteNames(t *testing.T) {
	team := &corev1.Namespace{}
	team.Name = commandtest.Namespace
	f := commandtest.New(t, append(oneOfEach("hello"), team,
		&corev1.Secret{ObjectMeta: commandtest.Named("keys")}, &corev1.ConfigMap{ObjectMeta: commandtest.Named("settings")}, &corev1.ServiceAccount{ObjectMeta: commandtest.Named("watcher")})...)
	for flag, want := range map[string]string{
		"namespace": "team", "simmer-namespace": "team", "context": "test", "cluster": "test", "env": "hello", "function": "hello",
		"secret": "keys", "api-key-secret": "keys", "source-configmap": "settings", "service-account": "watcher",
	} {
		commands := slices.DeleteFunc(allCommands(command.Tree()), func(cmd *cobra.Command) bool { return cmd.Flag(flag) == nil })
		if len(commands) == 0 {
			t.Errorf("no command has --%s", flag)
		}
		for _, cmd := range commands {
			f.Run(0, "__complete "+lineOf(cmd), "--"+flag, "").Prints(want, ":4")
		}
	}
	f.Run(0, "__complete fn invoke -n elsewhere", "").Prints(":4")
	t.Setenv("KUBECONFIG", f.Write("empty", ""))
	f.Run(0, "__complete fn invoke", "").Prints(":4")
}

func TestEveryListSelectsAsKubectlGetDoes(t *testing.T) {
	elsewhere := oneOfEach("far")
	for _, obj := range elsewhere {
		obj.SetNamespace("other")
	}
	f := commandtest.New(t, slices.Concat(oneOfEach("hello"), oneOfEach("shop"), elsewhere)...)
	firstColumn := func(r commandtest.Result) (words []string) {
		for line := range strings.Lines(r.Stdout) {
			words = append(words, strings.Fields(line)[0])
		}
		return words
	}
	for _, cmd := range allCommands(command.Tree()) {
		if cmd.Name() != "list" {
			continue
		}
		get := lineOf(cmd.Parent()) + " get "
		for flags, want := range map[string]string{
			"":                                "NAME hello shop",
			"shop hello":                      "NAME shop hello",
			cmd.Parent().Name() + "/shop":     "NAME shop",
			"--no-headers -o wide":            "hello shop",
			"-l app!=hello":                   "NAME shop",
			"-l app=none":                     "",
			"-n other":                        "NAME far",
			"-A -l app=far":                   "NAMESPACE other",
			"gone --ignore-not-found -o yaml": "",
		} {
			if got := strings.Join(firstColumn(f.Run(0, get+flags)), " "); got != want {
				t.Errorf("simmer%s%s listed %q, want %q", get, flags, got, want)
			}
		}
		for flags, isList := range map[string]bool{"hello": false, "hello shop": true, "-l app=hello": true, "-l app=none": true} {
			for format, list := range map[string]string{"json": `"kind": "List"`, "yaml": "kind: List"} {
				if got := f.Run(0, get+flags, "-o", format).Stdout; strings.Contains(got, list) != isList || got == "" {
					t.Errorf("simmer%s%s -o %s printed\n%s", get, flags, format, got)
				}
			}
		}
		if got := f.Run(clierr.ExitFailure, get+"gone shop --no-headers").Says(`"gone"`); !slices.Equal(firstColumn(got), []string{"shop"}) {
			t.Errorf("simmer%s printed %q beside a name that is missing", get, got.Stdout)
		}
		for _, flags := range []string{"hello -A", "hello -l app", "-l app=(", "pod/hello"} {
			f.Run(clierr.ExitUsage, get+flags).Prints()
		}
	}
}

func TestEveryDeleteTakesOnlyWhatIsSelected(t *testing.T) {
	f := commandtest.New(t, slices.Concat(oneOfEach("a"), oneOfEach("b"), oneOfEach("c"))...)
	for _, cmd := range allCommands(command.Tree()) {
		if cmd.Name() != "delete" {
			continue
		}
		line, kind := lineOf(cmd)+" ", cmd.Parent().Name()+".simmer.dev/"
		for _, flags := range []string{"", "--selector=", "a --all", "a -l app=b", "--all -l app=b", "a pod/b"} {
			f.Run(clierr.ExitUsage, line+flags).Prints()
		}
		f.Run(0, line+"--all -n other").Prints().Says("No ")
		f.Run(0, line+"--all --dry-run -o name").Prints(kind+"a", kind+"b", kind+"c")
		f.Run(0, line+"-l app=b").Prints(kind + "b deleted")
		f.Run(clierr.ExitFailure, line+"b "+kind+"a").Prints(kind + "a deleted").Says(`"b"`)
		f.Run(0, line+"--all").Prints(kind + "c deleted")
	}
}

func TestEveryClientDryRunPrintsAManifestFitForGit(t *testing.T) {
	fn := commandtest.NewFunction("live")
	fn.Generation, fn.Annotations = 4, map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
	f := commandtest.New(t, fn)
	noise := regexp.MustCompile(`(?m)^ *(status|uid|resourceVersion|generation|creationTimestamp|ownerReferences):|last-applied|: null$`)
	check := func(line string) string {
		t.Helper()
		got := f.Run(0, line+" --dry-run=client -o yaml").Stdout
		if !strings.HasPrefix(got, "apiVersion: ") || noise.MatchString(got) {
			t.Errorf("simmer %s printed\n%s", line, got)
		}
		return got
	}
	check("fn update live --timeout 5s --route /live")

	t.Setenv("KUBECONFIG", f.Write("empty", ""))
	flags := map[string]string{
		"function": "--env e --code hello.py --route /a", "route": "--function f --path /a", "trigger": "--function f --schedule @daily", "env": "--image i",
	}
	for _, cmd := range allCommands(command.Tree()) {
		if cmd.Name() != "create" {
			continue
		}
		line := lineOf(cmd) + " a " + flags[cmd.Parent().Name()]
		if strings.Contains(check(line), "namespace:") || !strings.Contains(check(line+" -n shop"), "namespace: shop") {
			t.Errorf("simmer%s does not take its namespace from -n alone", line)
		}
		f.Run(clierr.ExitUsage, line+" --dry-run -n Shop").Says("not a valid namespace")
	}
}
