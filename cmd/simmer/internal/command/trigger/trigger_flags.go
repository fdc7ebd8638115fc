package trigger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// triggerFlags are the flags that set a Trigger's spec.
type triggerFlags struct {
	spec     v1alpha1.TriggerSpec
	schedule v1alpha1.ScheduleTrigger
	watch    v1alpha1.WatchTrigger
	nats     v1alpha1.NATSTrigger
	retry    v1alpha1.Retry

	app                     *cli.App
	data, contentType, kind string
	events                  []string

	// kindFlags has a section for each of triggerKinds.
	kindFlags  []cli.Section
	retryFlags cli.Section
}

// triggerKinds is all that the CLI knows of each kind of trigger. A kind is chosen by its flag.
var triggerKinds = []struct {
	flag  string
	addTo func(*triggerFlags, *cobra.Command)
	apply func(*triggerFlags) error
}{
	{"schedule", (*triggerFlags).addScheduleTo, (*triggerFlags).applySchedule},
	{"watch", (*triggerFlags).addWatchTo, (*triggerFlags).applyWatch},
	{"nats", (*triggerFlags).addNATSTo, (*triggerFlags).applyNATS},
}

func (f *triggerFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.spec.Function, "function", "", "Function to call")
	flags.StringVar(&f.spec.Method, "method", "", "HTTP method of each call (default POST)")
	flags.StringVar(&f.spec.Path, "path", "", "Path and query that the function sees (default /)")
	flags.BoolVar(&f.spec.Suspend, "suspend", false, "Deliver nothing for now")
	flags.StringVar(&f.contentType, "content-type", "", "Media type of a schedule's body, or of messages that have none")

	for _, kind := range triggerKinds {
		f.kindFlags = append(f.kindFlags, cli.AddSection(cmd, func(*pflag.FlagSet) { kind.addTo(f, cmd) }, kind.flag))
	}
	f.retryFlags = cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		flags.Var(cli.Positive{Field: &f.retry.MaxAttempts}, "max-attempts", "Calls for one event, the first included (default 10)")
		flags.Var(cli.OptionalDuration{Field: &f.retry.Backoff}, "backoff", "Wait after the first failure, which then doubles (default 1s)")
		flags.Var(cli.OptionalDuration{Field: &f.retry.MaxBackoff}, "max-backoff", "Longest wait between attempts (default 1m)")
	})
}

// complete fills in the rest of spec.
func (f *triggerFlags) complete() error {
	var names []string
	var chosen []func(*triggerFlags) error
	for i, kind := range triggerKinds {
		if err := f.kindFlags[i].Check(); err != nil {
			return err
		}
		names = append(names, "--"+kind.flag)
		if f.kindFlags[i].Given() {
			chosen = append(chosen, kind.apply)
		}
	}
	if last := len(names) - 1; len(chosen) != 1 {
		return clierr.Usagef("give one of %s and %s", strings.Join(names[:last], ", "), names[last])
	}
	f.spec.Method, f.spec.Retry = strings.ToUpper(f.spec.Method), cli.IfGiven(f.retryFlags, &f.retry)
	return chosen[0](f)
}

func (f *triggerFlags) addScheduleTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.schedule.Cron, "schedule", "", "Call at these times: cron's five fields, six with seconds, or such as '@every 90s'")
	flags.StringVar(&f.schedule.TimeZone, "time-zone", "", "Schedule: time zone, such as Europe/Paris (default UTC)")
	flags.StringVarP(&f.data, "data", "d", "", "Schedule: body of each call, as the text itself, @FILE, or @- for standard input")
	cli.AddChoice(cmd, &f.schedule.Overlap, "overlap", "", "Schedule: what a tick does while a call is running (default skip)",
		v1alpha1.OverlapSkip, v1alpha1.OverlapAllow, v1alpha1.OverlapQueue)
	cli.AddChoice(cmd, &f.schedule.Missed, "missed", "", "Schedule: which missed tick to make up for (default latest)",
		v1alpha1.MissedLatest, v1alpha1.MissedSkip)
}

func (f *triggerFlags) applySchedule() (err error) {
	f.spec.Schedule, f.schedule.ContentType = &f.schedule, f.contentType
	f.schedule.Body, err = readEvent(f.app, f.data)
	return err
}

func (f *triggerFlags) addWatchTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kind, "watch", "", "Call when objects of this kind change, such as Service or apps/v1/Deployment")
	flags.StringVar(&f.watch.Namespace, "watch-namespace", "", "Watch: where (default: the trigger's namespace)")
	flags.BoolVar(&f.watch.AllNamespaces, "watch-all-namespaces", false, "Watch: everywhere")
	flags.StringVarP(&f.watch.LabelSelector, "selector", "l", "", "Watch: label selector, as for kubectl")
	flags.StringVar(&f.watch.FieldSelector, "field-selector", "", "Watch: field selector, as for kubectl")
	flags.StringSliceVar(&f.events, "event", nil, "Watch: only these of added, modified and deleted")
	flags.StringVar(&f.watch.ServiceAccountName, "service-account", "", `Watch: ServiceAccount that may list and watch the objects (default "default")`)
}

func (f *triggerFlags) applyWatch() error {
	watch := &f.watch
	f.spec.Watch = watch
	slash := strings.LastIndex(f.kind, "/")
	watch.APIVersion, watch.Kind = cmp.Or(f.kind[:max(slash, 0)], "v1"), f.kind[slash+1:]
	switch {
	case watch.Kind == strings.ToLower(watch.Kind) || strings.Contains(watch.Kind, "."):
		return clierr.Usagef("--watch %q must be a kind as a manifest spells it, after its apiVersion unless that is v1: Service, or apps/v1/Deployment", f.kind)
	case f.contentType != "":
		return clierr.Usagef("--content-type does not go with --watch, which sends JSON")
	}
	for _, word := range f.events {
		var event v1alpha1.WatchEvent
		events := cli.Choice[v1alpha1.WatchEvent]{Value: &event, Allowed: []v1alpha1.WatchEvent{v1alpha1.WatchAdded, v1alpha1.WatchModified, v1alpha1.WatchDeleted}}
		if err := events.Set(strings.ToLower(strings.TrimSpace(word))); err != nil {
			return clierr.Usagef("--event %q %w", word, err)
		}
		if !slices.Contains(watch.Events, event) {
			watch.Events = append(watch.Events, event)
		}
	}
	return nil
}

func (f *triggerFlags) addNATSTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.nats.URL, "nats", "", "Call with each message of a stream on this server, such as nats://nats:4222")
	flags.StringVar(&f.nats.Stream, "stream", "", "NATS: stream (default: the one that holds --subject)")
	flags.StringVar(&f.nats.Subject, "subject", "", "NATS: only messages on this subject, which may hold wildcards")
	flags.StringVar(&f.nats.Consumer, "consumer", "", "NATS: durable consumer (default: named after the trigger)")
	flags.StringVar(&f.nats.SecretName, "secret", "", "NATS: Secret with the credentials")
	flags.Var(cli.Positive{Field: &f.nats.Parallelism}, "parallelism", "NATS: messages delivered at once; 1 keeps their order (default 8)")
	flags.StringVar(&f.nats.ResponseSubject, "response-subject", "", "NATS: subject for the function's answers")
	flags.StringVar(&f.nats.DeadLetterSubject, "dead-letter-subject", "", "NATS: subject for messages that could not be delivered")
}

func (f *triggerFlags) applyNATS() error {
	f.spec.NATS, f.nats.ContentType = &f.nats, f.contentType
	return nil
}
