package exec

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// listeningPorts returns the TCP ports on which the pod listens, or nothing where there is no /proc.
func listeningPorts() (ports []string) {
	const listening = "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			// A row begins with its number, the local address, the remote one and the state.
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listening {
				_, digits, _ := strings.Cut(fields[1], ":")
				if port, err := strconv.ParseUint(digits, 16, 16); err == nil {
					ports = append(ports, strconv.FormatUint(port, 10))
				}
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
