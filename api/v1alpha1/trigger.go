package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Trigger calls a Function on events.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=simmer
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Function",type=string,JSONPath=`.spec.function`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.status.source`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Last Delivery",type=date,JSONPath=`.status.lastDelivery.time`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Kept",type=integer,priority=1,JSONPath=`.status.keptMessages`
// +kubebuilder:printcolumn:name="Last Error",type=string,priority=1,JSONPath=`.status.lastError.message`
type Trigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which events go where. Set exactly one of schedule, watch and nats.
	Spec TriggerSpec `json:"spec"`
	// status is how deliveries have gone.
	// +optional
	Status TriggerStatus `json:"status,omitzero"`
}

// TriggerSpec says which events go where. Exactly one of schedule, watch and nats is set.
type TriggerSpec struct {
	// function names the Function to call, in this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Function string `json:"function"`

	// schedule calls the function at set times.
	// +optional
	Schedule *ScheduleTrigger `json:"schedule,omitempty"`

	// watch calls the function when Kubernetes objects change.
	// +optional
	Watch *WatchTrigger `json:"watch,omitempty"`

	// nats calls the function with each message of a JetStream stream.
	// +optional
	NATS *NATSTrigger `json:"nats,omitempty"`

	// method is the HTTP method of each call. The default is POST.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Method string `json:"method,omitempty"`

	// path is the path, with any query, that the function sees. The default is "/".
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Path string `json:"path,omitempty"`

	// retry says how a failed call is repeated. One that the function answers with
	// a 3xx or 4xx status is not, unless that is 408, 425 or 429. An answer's
	// Retry-After makes the wait longer, up to 1h.
	// +optional
	Retry *Retry `json:"retry,omitempty"`

	// suspend stops deliveries until it is unset.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Retry says how a failed call is repeated.
type Retry struct {
	// maxAttempts is how many calls an event gets, the first included. The default is
	// 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	MaxAttempts int32 `json:"maxAttempts,omitempty"`

	// backoff is the wait before the first retry, from 10ms to 1h. It doubles each
	// time. The default is 1s.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:Type=string
	// +optional
	Backoff *metav1.Duration `json:"backoff,omitempty"`

	// maxBackoff is the longest wait between two calls, up to 1h. The default is 1m.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:Type=string
	// +optional
	MaxBackoff *metav1.Duration `json:"maxBackoff,omitempty"`
}

// TriggerStatus is how deliveries have gone.
type TriggerStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, which is true while events are being taken. It does
	// not say that the function accepts them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// source says in a few words where the events come from.
	// +optional
	Source string `json:"source,omitempty"`

	// lastDelivery is the last event that the function accepted.
	// +optional
	LastDelivery *Delivery `json:"lastDelivery,omitempty"`

	// lastError is the last attempt that failed, or the last event that was lost.
	// +optional
	LastError *Delivery `json:"lastError,omitempty"`

	// lastFire is the outcome of the last request by the annotation simmer.dev/fire,
	// whose value is its eventID.
	// +optional
	LastFire *Delivery `json:"lastFire,omitempty"`

	// lastScheduleTime is the last tick of a schedule that was dealt with.
	// +optional
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`

	// nextScheduleTime is a schedule's next tick.
	// +optional
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`

	// watch is where a watch would resume.
	// +optional
	Watch *WatchPosition `json:"watch,omitempty"`

	// keptMessages is how many messages were given up and are left in their work-queue
	// or interest stream, since no stream has a dead letter for them. Any change to the
	// spec has them tried again.
	// +optional
	KeptMessages int32 `json:"keptMessages,omitempty"`
}

// WatchPosition is a point up to which every change has been dealt with.
type WatchPosition struct {
	// scope identifies the kind, namespace and selectors that were watched.
	Scope string `json:"scope"`

	// resourceVersion is that of the last change that was dealt with.
	ResourceVersion string `json:"resourceVersion"`

	// time is no later than the next change.
	Time metav1.Time `json:"time"`
}

// Delivery is the outcome of one call.
type Delivery struct {
	// time is when the call ended.
	Time metav1.Time `json:"time"`

	// eventID is the event's ID, which the function got in the header Ce-Id.
	// +optional
	EventID string `json:"eventID,omitempty"`

	// statusCode is the HTTP status of the answer, if there was one.
	// +optional
	StatusCode int32 `json:"statusCode,omitempty"`

	// reason is a code for what went wrong. It is empty if nothing did.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message explains the reason.
	// +optional
	Message string `json:"message,omitempty"`
}

// TriggerList is a list of Triggers.
//
// +kubebuilder:object:root=true
type TriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Trigger `json:"items"`
}
