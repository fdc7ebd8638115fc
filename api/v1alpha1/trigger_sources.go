package v1alpha1

// Overlap says what a tick does while the call of an earlier one is running.
// +kubebuilder:validation:Enum=skip;allow;queue
type Overlap string

// The values of Overlap.
const (
	OverlapSkip  Overlap = "skip"
	OverlapAllow Overlap = "allow"
	OverlapQueue Overlap = "queue"
)

// MissedTicks says what becomes of the ticks that passed while none could fire.
// +kubebuilder:validation:Enum=latest;skip
type MissedTicks string

// The values of MissedTicks.
const (
	MissedLatest MissedTicks = "latest"
	MissedSkip   MissedTicks = "skip"
)

// ScheduleTrigger fires at set times.
type ScheduleTrigger struct {
	// cron has five fields, or six with seconds first, or is a descriptor such as
	// @daily or @every 90s.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Cron string `json:"cron"`

	// timeZone is a name such as Europe/Paris. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// overlap says what a tick does while an earlier call is running: skip, the
	// default; allow, to run beside it; or queue, to run after it.
	// +optional
	Overlap Overlap `json:"overlap,omitempty"`

	// missed says what becomes of the ticks that passed while none could fire:
	// latest, the default, fires the last of them; skip fires none.
	// +optional
	Missed MissedTicks `json:"missed,omitempty"`

	// body is the body of each call.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	Body string `json:"body,omitempty"`

	// contentType is the body's media type. The default is application/json for a
	// body that is JSON, and else text/plain.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ContentType string `json:"contentType,omitempty"`
}

// WatchEvent is a kind of change to an object.
// +kubebuilder:validation:Enum=added;modified;deleted
type WatchEvent string

// The values of WatchEvent.
const (
	WatchAdded    WatchEvent = "added"
	WatchModified WatchEvent = "modified"
	WatchDeleted  WatchEvent = "deleted"
)

// WatchTrigger fires when Kubernetes objects change.
type WatchTrigger struct {
	// apiVersion is the group and version of the objects to watch, such as v1 or
	// apps/v1.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=320
	APIVersion string `json:"apiVersion"`

	// kind is the kind of the objects to watch, such as Service.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// namespace is where to watch. The default is the trigger's own.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// allNamespaces watches every namespace, if the ServiceAccount may.
	// +optional
	AllNamespaces bool `json:"allNamespaces,omitempty"`

	// labelSelector picks objects by their labels, written as for kubectl --selector.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`

	// fieldSelector picks objects by their fields, written as for kubectl
	// --field-selector.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	FieldSelector string `json:"fieldSelector,omitempty"`

	// events lists the changes to deliver. The default is all three.
	// +listType=set
	// +optional
	Events []WatchEvent `json:"events,omitempty"`

	// serviceAccountName names the ServiceAccount, in the trigger's namespace, whose
	// rights the watch has. The default is "default". Whoever writes the trigger must
	// be allowed to impersonate it, or to create tokens for it.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// NATSTrigger fires for each message of a JetStream stream.
type NATSTrigger struct {
	// url is the server's address, such as nats://nats:4222, or tls:// to
	// insist on TLS. Several are separated by commas. Each must be a Service of this
	// namespace or a public address, unless a Policy's connections.hosts lists it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// stream names the stream. The default is the one that holds the subject.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Stream string `json:"stream,omitempty"`

	// subject picks the stream's messages, and may hold wildcards. The default is all.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Subject string `json:"subject,omitempty"`

	// consumer names the durable consumer. The default is simmer_NAMESPACE_NAME.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Consumer string `json:"consumer,omitempty"`

	// secretName names a Secret with the keys username and password, token, or
	// creds; and optionally ca.crt, tls.crt and tls.key.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// parallelism is how many messages are delivered at once. The default is 8, and
	// 1 keeps their order.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	// +optional
	Parallelism int32 `json:"parallelism,omitempty"`

	// responseSubject gets the body of the answer to each successful call.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	ResponseSubject string `json:"responseSubject,omitempty"`

	// deadLetterSubject gets each message that could not be delivered. Unless a stream
	// stores it there, the message stays in its own stream.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	DeadLetterSubject string `json:"deadLetterSubject,omitempty"`

	// contentType is given to messages that have none. The default is application/json
	// for a message that is JSON, and else application/octet-stream.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ContentType string `json:"contentType,omitempty"`
}
