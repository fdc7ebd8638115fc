package manifests

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/injector"
)

type injectOptions struct {
	files, policyFiles []string
	output             cli.Format
	strict             bool
	settings           injector.Settings
}

// NewInjectCommand returns simmer inject.
func NewInjectCommand(a *cli.App) *cobra.Command {
	options := injectOptions{output: cli.FormatYAML}
	cmd := &cobra.Command{
		Use:   "inject -f FILE",
		Short: "Print what the webhook would make of a manifest",
		Long: `Print a manifest as its pods would run, with no cluster. Labelled Pods, and the pod
templates of labelled workloads, get the fetcher. Other objects pass through. A
wrong field of a pool or of one of Simmer's objects is named with its file and line.
The output is for people and checkers to read. Apply the original, since only the
cluster's webhook knows the fetcher's image and the installation's settings.

With --policy, pods get the Policies' patches, and pools, Functions, Routes and Triggers
are judged by their rules. If an enforced Policy is broken, the exit code is 1.`,
		Example: `  simmer inject -f pool.yaml

  # Check a team's manifests against the cluster's Policies
  simmer inject -f app.yaml -n shop --strict --policy policies.yaml >/dev/null

  # Give a policy checker the pods that the cluster will see
  kustomize build . | simmer inject -f - -o json`,
		Args: cli.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runInject(a, &options) },
	}
	cmd.Flags().StringArrayVarP(&options.files, "filename", "f", nil, "YAML or JSON file, folder of them, or - for standard input; may be repeated")
	cmd.Flags().StringArrayVar(&options.policyFiles, "policy", nil, "File of Policies to apply, and of the Namespaces that they select; may be repeated")
	cmd.Flags().StringVar(&options.settings.FetcherImage, "fetcher-image", "", "Image of the sidecar (default simmer-fetcher)")
	cmd.Flags().BoolVar(&options.strict, "strict", false, "Fail on what would be a warning about a field, such as a name that is not known")
	cli.AddChoice(cmd, &options.output, "output", "o", "Output format", cli.FormatYAML, cli.FormatJSON)
	return cmd
}

// runInject prints nothing unless every object is admitted, so that a pipeline
// never acts on half a manifest.
func runInject(a *cli.App, options *injectOptions) error {
	if len(options.files) == 0 {
		return clierr.Usagef("missing -f FILE, or -f - for standard input")
	}
	if slices.Contains(options.files, "-") && slices.Contains(options.policyFiles, "-") {
		return clierr.Usagef("only one of -f and --policy can read standard input")
	}
	var objects []manifest.Object
	for _, file := range options.files {
		found, err := readManifest(a, file)
		if err != nil {
			return err
		}
		objects = append(objects, found...)
	}
	policies, err := readPolicies(a, options.policyFiles, objects)
	if err != nil {
		return err
	}

	var documents []map[string]any
	var denials []string
	var faults []error
	concerned := false
	for _, object := range objects {
		rules, assumed := policies.Rules(object, *a.KubeFlags.Namespace)
		settings := options.settings
		settings.Patch = rules.Injection()
		outcome, err := object.Inject(settings)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		violations, judged, err := outcome.Judge(rules)
		if err != nil {
			return errors.New(object.About("", err.Error()))
		}
		if options.strict && len(outcome.Warnings) > 0 {
			faults = append(faults, errors.New(strings.Join(outcome.Warnings, "\n")))
			continue
		}
		a.Warn(outcome.Warnings...)
		for _, violation := range violations {
			if line := object.About(violation.Field, violation.String()); violation.Mode == v1alpha1.PolicyEnforce {
				denials = append(denials, line)
			} else {
				a.Warn(line)
			}
		}
		if judged {
			for _, name := range assumed {
				a.Warn(fmt.Sprintf("policy %q is taken to select a namespace whose labels are not known; to be sure, add the Namespace to a file", name))
			}
		}
		concerned = concerned || judged || outcome.IsPool
		documents = append(documents, outcome.Content)
	}
	switch {
	case len(faults) > 0:
		return errors.Join(faults...)
	case len(denials) > 0:
		return fmt.Errorf("the cluster would refuse this manifest:\n%s", strings.Join(denials, "\n"))
	case concerned:
	case len(options.policyFiles) > 0:
		a.Warn("no Policy has a say on any of these objects")
	default:
		a.Warn("no Pod, Deployment or pod template has the label " + api.LabelEnvironment + ", so nothing gets a fetcher")
	}
	return a.PrintDocuments(options.output, documents)
}

// readPolicies also notes the Namespaces among objects. Those in the files win, as
// they come from whoever wrote the Policies.
func readPolicies(a *cli.App, files []string, objects []manifest.Object) (*manifest.Policies, error) {
	policies := &manifest.Policies{}
	for _, object := range objects {
		policies.NoteNamespace(object)
	}
	some := false
	for _, file := range files {
		objects, err := readManifest(a, file)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			policies.NoteNamespace(object)
			added, err := policies.Add(object)
			if err != nil {
				return nil, err
			}
			some = some || added
		}
	}
	if len(files) > 0 && !some {
		return nil, fmt.Errorf("there is no Policy of the group simmer.dev in %s", strings.Join(files, ", "))
	}
	return policies, nil
}

func readManifest(a *cli.App, name string) ([]manifest.Object, error) {
	if name == "-" {
		return manifest.Read(a.Stdin, "standard input")
	}
	return manifest.ReadPath(name)
}
