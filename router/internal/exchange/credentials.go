package exchange

import (
	"fmt"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

// Credentials holds what routes check callers with. It outlasts a stream.
type Credentials interface {
	Set(*rpc.Credential)
	// Retain forgets all other credentials.
	Retain(map[routeauth.Key]bool)
}

// syncCredentials returns once the router has all credentials, so that it is not Ready
// before it can check callers. follow then takes changes until the stream ends.
func (c *Client) syncCredentials(stream rpc.Credentials_FollowClient) (follow func() error, err error) {
	received := map[routeauth.Key]bool{}
	for {
		update, err := stream.Recv()
		if err != nil {
			return nil, fmt.Errorf("receive credentials: %w", err)
		}
		if update.GetComplete() {
			break
		}
		received[routeauth.KeyIn(update.GetCredential())] = true
		c.Credentials.Set(update.GetCredential())
	}
	c.Credentials.Retain(received)
	return func() error {
		for {
			update, err := stream.Recv()
			if err != nil {
				return fmt.Errorf("receive credentials: %w", err)
			}
			c.Credentials.Set(update.GetCredential())
		}
	}, nil
}
