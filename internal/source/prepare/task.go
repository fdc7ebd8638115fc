package prepare

import (
	"fmt"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// EnvTask is the variable in which a Job's container finds its Task, as JSON.
const EnvTask = "SIMMER_TASK"

// Program is the name of simmer-source: at the root of the fetcher image, and in a
// task's Dir once the source has been downloaded.
const Program = "simmer-source"

// MaxOutcomeBytes is how much of a container's termination message the kubelet keeps.
const MaxOutcomeBytes = 4096

// A Task is what the builder asks of one run of simmer-source.
type Task struct {
	// Dir is a folder to work in, which the containers of a Job share.
	Dir string `json:"dir"`
	// Secrets are folders that hold Secrets, none of whose values may be shown.
	// For a fetch they are its credentials.
	Secrets []string `json:"secrets,omitempty"`
	// Store is set for all but the build itself, which runs other people's code.
	Store *Store `json:"store,omitempty"`

	// Source is what to fetch, unless it still resolves to Known.
	Source *v1alpha1.Source `json:"source,omitempty"`
	Known  string           `json:"known,omitempty"`
	// Hosts are the lists that must each allow a host before the fetch goes there.
	Hosts []HostList `json:"hosts,omitempty"`

	// Build is what to build.
	Build *Build `json:"build,omitempty"`
}

// A HostList is one Policy's sources.hosts.
type HostList struct {
	Policy string   `json:"policy"`
	Hosts  []string `json:"hosts"`
}

// Store lets a task read one digest, or write one key.
type Store struct {
	Address   string `json:"address"`
	Roots     string `json:"roots"`
	Ticket    string `json:"ticket"`
	Namespace string `json:"namespace"`
	Digest    string `json:"digest,omitempty"`
	Key       string `json:"key,omitempty"`
	// TokenFile holds the pod's token, without which the ticket is no good.
	TokenFile string `json:"tokenFile"`
}

// Build says how to build what was downloaded.
type Build struct {
	// FileName is set if the source is one file and not an archive.
	FileName string `json:"fileName,omitempty"`
	// Unwrap takes off a folder that wraps the whole archive.
	Unwrap bool `json:"unwrap,omitempty"`
	// Command is the build. Without it, the default build takes the steps in Install.
	Command []string `json:"command,omitempty"`
	Install []string `json:"install,omitempty"`
	// Runtime is the loader that will run the result, if there is one.
	Runtime string        `json:"runtime,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// An Outcome is how a task ended. It is the container's termination message, as JSON.
type Outcome struct {
	Failure *Error `json:"failure,omitempty"`
	// Resolved is what a fetched source was pinned to.
	Resolved string `json:"resolved,omitempty"`
	// Fetched is absent if Resolved is the task's Known.
	Fetched *v1alpha1.Blob `json:"fetched,omitempty"`
}

// An Error is a failure that a Function's status can show.
type Error struct {
	Reason api.Reason `json:"reason"`
	// Message gives the cause and the remedy.
	Message string `json:"message"`
}

// Fail returns an Error.
func Fail(reason api.Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }
