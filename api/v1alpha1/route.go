package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Route sends HTTP requests to a Function.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=simmer
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.spec.host`
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.path`
// +kubebuilder:printcolumn:name="Prefix",type=string,JSONPath=`.spec.prefix`
// +kubebuilder:printcolumn:name="Function",type=string,JSONPath=`.spec.function`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Internal",type=boolean,priority=1,JSONPath=`.spec.internal`
// +kubebuilder:printcolumn:name="Methods",type=string,priority=1,JSONPath=`.spec.methods`
type Route struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which requests go where. Set exactly one of path and prefix, and
	// exactly one of function and targets.
	Spec RouteSpec `json:"spec"`
	// status is what the routers made of the route.
	// +optional
	Status RouteStatus `json:"status,omitzero"`
}

// RouteSpec says which requests go where. Exactly one of path and prefix is set,
// and exactly one of function and targets.
type RouteSpec struct {
	// function names the Function to call, in this namespace.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Function string `json:"function,omitempty"`

	// targets shares the requests between several Functions in this namespace. A
	// request goes to the first target whose headers it has, and else by weight.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Targets []RouteTarget `json:"targets,omitempty"`

	// path matches one path. A segment may hold parameters, written {name} or
	// {name:regexp}. The function sees the path "/".
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Path string `json:"path,omitempty"`

	// prefix matches a path and everything below it: /a matches /a and /a/b,
	// but not /ab. The function sees the rest of the path.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Prefix string `json:"prefix,omitempty"`

	// keepPrefix lets the function see the whole path of a prefix route.
	// +optional
	KeepPrefix bool `json:"keepPrefix,omitempty"`

	// host limits the route to one host name, on any port. The default is all hosts.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Host string `json:"host,omitempty"`

	// methods limits the route to these HTTP methods. The default is all.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	// +optional
	Methods []string `json:"methods,omitempty"`

	// internal serves the route on the Service simmer-router-internal, below
	// /NAMESPACE, and never on the public one. Without auth, only the pods of this
	// namespace may call it.
	// +optional
	Internal bool `json:"internal,omitempty"`

	// auth says how callers prove who they are, which is checked before a request can
	// claim a pod. Set exactly one of its fields.
	// +optional
	Auth *RouteAuth `json:"auth,omitempty"`

	// cors has the router answer preflight requests and set the CORS headers.
	// +optional
	CORS *CORS `json:"cors,omitempty"`

	// rateLimit answers 429 to requests above a rate. Each replica of the router
	// counts alone.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// async lets anyone have a call stored with Prefer: respond-async. Without it, a
	// public route with no auth ignores that header. Other routes always obey it.
	// +optional
	Async bool `json:"async,omitempty"`
}

// TakesAsync reports whether the route obeys Prefer: respond-async. A stored call
// outlasts its caller, so strangers may make one only if the route says so.
func (s *RouteSpec) TakesAsync() bool { return s.Async || s.Auth != nil || s.Internal }

// Functions names every Function that the route may call.
func (s *RouteSpec) Functions() []string {
	if len(s.Targets) == 0 {
		return []string{s.Function}
	}
	names := make([]string, len(s.Targets))
	for i, target := range s.Targets {
		names[i] = target.Function
	}
	return names
}

// RouteTarget is one of a route's Functions.
type RouteTarget struct {
	// function names the Function to call, in this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Function string `json:"function"`

	// weight is the target's share of the requests that match no target's headers,
	// once divided by the sum of all weights.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Weight int32 `json:"weight,omitempty"`

	// headers sends here every request that has all of these headers, with exactly
	// these values.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Headers map[string]string `json:"headers,omitempty"`
}

// RouteStatus is what the routers made of a route.
type RouteStatus struct {
	// observedGeneration is the generation that every router has applied.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, which is true once every router serves the route.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// tenure says since when the route has held its public address. Of two namespaces
	// that ask for one address, the first keeps it.
	// +optional
	Tenure *RouteTenure `json:"tenure,omitempty"`
}

// RouteList is a list of Routes.
//
// +kubebuilder:object:root=true
type RouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Route `json:"items"`
}
