package wire

import "fmt"

// KeyCall is the metadata in which the runner gives each attempt at a call an ID.
const KeyCall = "simmer-call"

// A LargestCall is the running call that holds the most memory. Under cgroup v2 the wrapper
// dies with a call that passes the limit, so it keeps this in its termination message.
type LargestCall struct {
	ID  string
	MiB int64
}

const largestCallFormat = "the largest call was %s with %d MiB"

// String has a fixed length, so that one write replaces the message.
func (c LargestCall) String() string {
	return fmt.Sprintf("%-80.80s", fmt.Sprintf(largestCallFormat, c.ID, c.MiB))
}

// ParseLargestCall reads a termination message.
func ParseLargestCall(message string) (c LargestCall, ok bool) {
	_, err := fmt.Sscanf(message, largestCallFormat, &c.ID, &c.MiB)
	return c, err == nil
}
