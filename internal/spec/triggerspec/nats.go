package triggerspec

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/spec/fieldcheck"
)

const (
	// maxNATSTriggers is a namespace's quota, since each has a connection and may read a Secret.
	maxNATSTriggers  = 100 // +limit=namespace-nats-triggers
	defaultNATSPort  = "4222"
	reservedForAsync = "is reserved for Simmer's async calls"
)

var natsKind = &Kind{
	Name:     "nats",
	IsSet:    func(s *v1alpha1.TriggerSpec) bool { return s.NATS != nil },
	Parsed:   func(s *v1alpha1.TriggerSpec) []string { return []string{s.NATS.URL} },
	Budget:   Budget{Max: maxNATSTriggers, Unit: "NATS triggers", Remedy: "suspend or delete some"},
	Secret:   func(s *v1alpha1.TriggerSpec) string { return s.NATS.SecretName },
	validate: validateNATS,
	summary:  func(s *v1alpha1.TriggerSpec) string { return cmp.Or(s.NATS.Subject, s.NATS.Stream) },
	servers:  natsServers,
}

// natsServers also reads what checkURLs refuses, since a Policy checks invalid Triggers too.
func natsServers(spec *v1alpha1.TriggerSpec, at *field.Path) (servers []Server) {
	for text := range strings.SplitSeq(spec.NATS.URL, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server := Server{Field: at.Child("url"), Value: spec.NATS.URL}
		if u, err := url.Parse(text); err == nil {
			server.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultNATSPort))
		}
		servers = append(servers, server)
	}
	return servers
}

// checkURLs does not quote them in its errors, since they may hold a password.
func checkURLs(urls string) error {
	for text := range strings.SplitSeq(urls, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || (u.Scheme != "nats" && u.Scheme != "tls") || u.Hostname() == "" || len(u.Path) > 1 || u.RawQuery != "" || u.Fragment != "" {
			return errors.New("must be like nats://HOST:PORT or tls://HOST:PORT, with commas between several")
		}
		if u.User != nil {
			return errors.New("must hold no credentials; put them in a Secret, and set secretName")
		}
		if port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultNATSPort), 10, 16); err != nil || port == 0 {
			return errors.New("must have a port from 1 to 65535")
		}
	}
	return nil
}

func validateNATS(trigger *v1alpha1.TriggerSpec, at *field.Path) field.ErrorList {
	spec := trigger.NATS
	errs := slices.Concat(
		jetStreamName(spec.Stream, at.Child("stream")),
		jetStreamName(spec.Consumer, at.Child("consumer")),
		subject(spec.Subject, at.Child("subject")),
		output(spec.ResponseSubject, spec.Subject, at.Child("responseSubject")),
		output(spec.DeadLetterSubject, spec.Subject, at.Child("deadLetterSubject")),
		contentType(spec.ContentType, at.Child("contentType")),
	)
	if err := checkURLs(spec.URL); err != nil {
		errs = append(errs, field.Invalid(at.Child("url"), field.OmitValueType{}, err.Error()))
	}
	if spec.Stream == "" && spec.Subject == "" {
		errs = append(errs, field.Required(at.Child("subject"), "set a stream, a subject or both"))
	}
	// Those hold the calls of all tenants, so no trigger may use them, on whichever server.
	if reserved.IsStream(spec.Stream) {
		errs = append(errs, field.Invalid(at.Child("stream"), spec.Stream, reservedForAsync))
	}
	if spec.SecretName != "" {
		errs = append(errs, fieldcheck.Format(at.Child("secretName"), spec.SecretName, validation.IsDNS1123Subdomain)...)
	}
	return errs
}

func blank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

func jetStreamName(value string, at *field.Path) field.ErrorList {
	if strings.ContainsAny(value, `.*>/\`) || strings.ContainsFunc(value, blank) {
		return field.ErrorList{field.Invalid(at, value, `must have no spaces, and none of . * > / \`)}
	}
	return nil
}

func subject(value string, at *field.Path) field.ErrorList {
	tokens := strings.Split(value, ".")
	switch {
	case value == "":
	case slices.Contains(tokens, "") || slices.Contains(tokens[:len(tokens)-1], ">") || strings.ContainsFunc(value, blank):
		return field.ErrorList{field.Invalid(at, value, `must be words with dots between them, such as orders.new; "*" stands for one word, and a final ">" for the rest`)}
	case strings.HasPrefix(value, reserved.SubjectPrefix):
		return field.ErrorList{field.Invalid(at, value, reservedForAsync)}
	}
	return nil
}

// output checks a subject on which the trigger publishes.
func output(value, input string, at *field.Path) field.ErrorList {
	if errs := subject(value, at); value == "" || errs != nil {
		return errs
	}
	var problem string
	switch {
	case strings.ContainsAny(value, "*>"):
		problem = "must have no wildcard"
	case strings.HasPrefix(value, "$") || strings.HasPrefix(value, "_INBOX."):
		problem = `must not start with "$" or "_INBOX.", which NATS keeps for its own use`
	case Matches(input, value):
		problem = fmt.Sprintf("must not match the subject %q, or the trigger would feed itself", input)
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(at, value, problem)}
}

// Matches reports whether a pattern, which may have wildcards, covers a subject.
func Matches(pattern, subject string) bool {
	wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	if last := len(wanted) - 1; wanted[last] == ">" && len(tokens) > last {
		wanted, tokens = wanted[:last], tokens[:last]
	}
	return slices.EqualFunc(wanted, tokens, func(want, token string) bool { return want == "*" || want == token })
}
