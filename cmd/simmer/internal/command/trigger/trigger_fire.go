package trigger

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/internal/x/charset"
)

// maxEventBytes is the API's limit on a schedule's body.
const maxEventBytes = 64 << 10 // +limit=trigger-fire-body-bytes

type fireOptions struct {
	// body is nil for the trigger's own.
	body        *string
	wait        bool
	waitTimeout time.Duration
}

func newFireCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "fire NAME",
		SuggestFor: []string{"run", "invoke", "test"},
		Short:      "Have a trigger call its function once, now",
		Long: `Have a trigger call its function once, even if it is suspended, and report how that
went. The call is not retried.`,
		Example: `  simmer trigger fire nightly

  # With a body of your own
  simmer trigger fire services -d @service.json`,
		ValidArgsFunction: a.CompleteNames("Trigger"),
	}
	var options fireOptions
	data := cmd.Flags().StringP("data", "d", "", "Body: the text itself, @FILE, or @- for standard input (default: the schedule's)")
	cmd.Flags().BoolVar(&options.wait, "wait", true, "Wait until the function has answered")
	cmd.Flags().DurationVar(&options.waitTimeout, "wait-timeout", cluster.DefaultWaitTimeout, "How long to wait")
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		if cmd.Flags().Changed("data") {
			body, err := readEvent(a, *data)
			if err != nil {
				return err
			}
			options.body = &body
		}
		return fire(cmd.Context(), a, name, options)
	})
}

// readEvent reads a value of --data that is to be kept in an object.
func readEvent(a *cli.App, data string) (string, error) {
	var source io.Reader = strings.NewReader(data)
	if data == "@-" {
		source = a.Stdin
	} else if path, ok := strings.CutPrefix(data, "@"); ok {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("read --data: %w", err)
		}
		defer file.Close()
		source = file
	}
	body, err := io.ReadAll(io.LimitReader(source, maxEventBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("read --data: %w", err)
	case len(body) > maxEventBytes:
		return "", clierr.Usagef("--data exceeds the limit of %d bytes", maxEventBytes)
	}
	body, err = charset.Decode(body)
	if err != nil {
		return "", clierr.Usagef("--data must be text in UTF-8")
	}
	return string(body), nil
}

func fire(ctx context.Context, a *cli.App, name string, options fireOptions) error {
	if err := a.Connect(); err != nil {
		return err
	}
	id, trigger := rand.Text(), &v1alpha1.Trigger{}
	if err := a.Get(ctx, "Trigger", name, trigger); err != nil {
		return err
	}
	if _, err := a.Edit(ctx, cluster.DryRunNone, trigger, func() error {
		metav1.SetMetaDataAnnotation(&trigger.ObjectMeta, api.AnnotationFire, id)
		delete(trigger.Annotations, api.AnnotationFireBody)
		if options.body != nil {
			trigger.Annotations[api.AnnotationFireBody] = *options.body
		}
		return nil
	}); err != nil {
		return err
	}
	if !options.wait {
		fmt.Fprintf(a.Stdout, "%s asked to fire event %s\n", cluster.Ref(trigger), id)
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, options.waitTimeout)
	defer cancel()
	if _, err := a.Await(ctx, "event "+id, func(ctx context.Context) (cluster.State, error) {
		err := a.Client.Get(ctx, a.Key(name), trigger)
		switch last := trigger.Status.LastFire; {
		case last != nil && last.EventID == id:
			return cluster.State{Reason: api.ReasonReady}, err
		case trigger.Annotations[api.AnnotationFire] != id:
			return cluster.State{Message: "the trigger was fired again, so its outcome may never be shown"}, err
		default:
			return cluster.State{Message: "function " + trigger.Spec.Function + " has not answered"}, err
		}
	}); err != nil {
		return err
	}

	outcome := trigger.Status.LastFire
	failure := fmt.Errorf("event %s failed: %s: %s", id, outcome.Reason, outcome.Message)
	switch api.Reason(outcome.Reason) {
	case "":
		fmt.Fprintf(a.Stdout, "%s fired event %s: HTTP %d\n", cluster.Ref(trigger), id, outcome.StatusCode)
		return nil
	case api.ReasonFunctionRefused, api.ReasonFunctionError:
		return clierr.WithHint(clierr.ExitFunctionError.Wrap(failure), "For the function's log, run %s.", a.Suggest("logs %s --tail 50", trigger.Spec.Function))
	default:
		return clierr.ExitPlatformError.Wrap(failure)
	}
}
