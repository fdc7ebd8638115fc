package instance

import (
	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/redact"
)

// secrets are the values that a failure must not quote.
type secrets [][]byte

func secretsOf(config *rpc.Config) secrets {
	var values secrets
	for _, name := range config.GetSecretEnv() {
		values = append(values, []byte(config.GetEnv()[name]))
	}
	for _, content := range config.GetSecretFiles() {
		values = append(values, content)
	}
	return values
}

// HasSecrets reports whether config holds a value from a Secret.
func HasSecrets(config *rpc.Config) bool {
	return len(config.GetSecretEnv())+len(config.GetSecretFiles()) > 0
}

func (s secrets) redact(failure *rpc.Failure) *rpc.Failure {
	if len(s) == 0 {
		return failure
	}
	hide := redact.New(s...).HideFragments
	return Failure(api.Reason(failure.GetReason()), hide(failure.GetSummary()), hide(failure.GetDetail()))
}
