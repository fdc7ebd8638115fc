package exchange

import (
	"fmt"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

// Credentials holds what routes check callers with. It outlasts a stream.
type Credentials interface {
	Set(*rpc.Credential)
	// Keep forgets all other credentials.
	Keep(map[routeauth.Key]bool)
}

// catchUp returns once the router has all credentials, so that it is not Ready
// before it can check callers. follow then takes changes until the stream ends.
func (c *Client) catchUp(stream rpc.Credentials_FollowClient) (follow func() error, err error) {
	mentioned := map[routeauth.Key]bool{}
	for {
		update, err := stream.Recv()
		if err != nil {
			return nil, fmt.Errorf("receive credentials: %w", err)
		}
		if update.GetComplete() {
			break
		}
		mentioned[routeauth.KeyIn(update.GetCredential())] = true
		c.Credentials.Set(update.GetCredential())
	}
	c.Credentials.Keep(mentioned)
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
