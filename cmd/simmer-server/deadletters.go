package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/async"
)

// brokerFlags default to variables, which a command that is run with kubectl exec has too.
func brokerFlags(flags *pflag.FlagSet, url, credentials *string) {
	flags.StringVar(url, "broker-url", os.Getenv("SIMMER_BROKER_URL"), "NATS servers that keep async calls")
	flags.StringVar(credentials, "broker-credentials", os.Getenv("SIMMER_BROKER_CREDENTIALS"), "folder with the Secret for those servers")
}

func deadLettersCommand() *cobra.Command {
	var config async.Config
	command := &cobra.Command{Use: "dead-letters", Short: "Inspect the async calls that were given up"}
	brokerFlags(command.PersistentFlags(), &config.URL, &config.Credentials)
	function := command.PersistentFlags().String("function", "", "only the dead letters of this function")

	list := &cobra.Command{
		Use: "list NAMESPACE [ID...]", Short: "Print dead letters as JSON, one to a line", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return eachDeadLetter(cmd.Context(), config, args[0], *function, args[1:], func(_ *async.Broker, letter *async.DeadLetter) error {
				return printDeadLetter(cmd.OutOrStdout(), letter)
			})
		},
	}
	change := func(verb, done, short string, act func(*async.Broker, context.Context, *async.DeadLetter) error) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " NAMESPACE (ID... | --all)", Short: short, Args: cobra.MinimumNArgs(1)}
		all := cmd.Flags().Bool("all", false, "every dead letter of the namespace, or of --function")
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if *all == (len(args) > 1) {
				return errors.New("give either IDs or --all")
			}
			return eachDeadLetter(cmd.Context(), config, args[0], *function, args[1:], func(broker *async.Broker, letter *async.DeadLetter) error {
				if err := act(broker, cmd.Context(), letter); err != nil {
					return fmt.Errorf("%s %s: %w", verb, letter.ID, err)
				}
				_, err := fmt.Fprintln(cmd.OutOrStdout(), letter.ID, done)
				return err
			})
		}
		return cmd
	}
	command.AddCommand(list,
		change("retry", "queued", "Run calls again, with their IDs", (*async.Broker).Retry),
		change("delete", "deleted", "Delete dead letters", (*async.Broker).Delete))
	return command
}

// eachDeadLetter visits a namespace's letters that have these IDs, or all if there are none.
// With a function, it visits only that one's.
func eachDeadLetter(
	ctx context.Context, config async.Config, namespace, function string, ids []string, visit func(*async.Broker, *async.DeadLetter) error,
) error {
	if config.URL == "" {
		return errors.New("no broker is configured; set the chart's async.url, and run this in a pod of simmer-triggers")
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%q is not the name of a namespace", namespace)
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	broker, missing := async.Connect(ctx, config), sets.New(ids...)
	for letter, err := range broker.DeadLetters(ctx, namespace) {
		if err == nil && (function == "" || function == letter.Function.Name) && (len(ids) == 0 || slices.Contains(ids, letter.ID)) {
			missing.Delete(letter.ID)
			err = visit(broker, letter)
		}
		if err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("namespace %s has no dead letter %s", namespace, strings.Join(sets.List(missing), " or "))
	}
	return nil
}

func printDeadLetter(w io.Writer, letter *async.DeadLetter) error {
	text, binary := string(letter.Body), []byte(nil)
	if !utf8.Valid(letter.Body) {
		text, binary = "", letter.Body
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		ID         string      `json:"id"`
		Function   string      `json:"function"`
		Accepted   time.Time   `json:"accepted"`
		Failed     time.Time   `json:"failed"`
		Attempts   int         `json:"attempts"`
		Status     int         `json:"status,omitempty"`
		Reason     api.Reason  `json:"reason"`
		Message    string      `json:"message"`
		Method     string      `json:"method"`
		Path       string      `json:"path"`
		Headers    http.Header `json:"headers"`
		Body       string      `json:"body,omitempty"`
		BodyBase64 []byte      `json:"bodyBase64,omitempty"`
	}{
		letter.ID, letter.Function.Name, letter.Accepted, letter.Time, letter.Attempts, letter.Status, letter.Reason, letter.Message,
		letter.Method, letter.Target, letter.Header, text, binary,
	})
}
