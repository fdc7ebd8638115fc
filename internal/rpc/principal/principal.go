// Package principal holds the names by which Simmer's components prove who they are to each other.
package principal

// The names in the components' certificates.
const (
	Poolctl  = "poolctl.simmer.dev"
	Router   = "router.simmer.dev"
	Store    = "store.simmer.dev"
	Builder  = "builder.simmer.dev"
	Triggers = "triggers.simmer.dev"
)

// The Secrets that hold a component's certificate.
const (
	PoolctlSecret  = "simmer-poolctl-tls"
	RouterSecret   = "simmer-router-tls"
	StoreSecret    = "simmer-store-tls"
	BuilderSecret  = "simmer-builder-tls"
	TriggersSecret = "simmer-triggers-tls"
)

// Metrics is the name under which every component serves its metrics. Their one
// certificate, in MetricsSecret, is good for nothing else.
const (
	Metrics       = "metrics.simmer.dev"
	MetricsSecret = "simmer-metrics-tls"
)

// TokenAudience is the audience of the token with which a fetcher or a Job proves
// which pod it is in. The API server does not accept it as a credential.
const TokenAudience = "simmer.dev"
