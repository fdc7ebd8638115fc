package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"simmer.dev/simmer/internal/x/process"
)

// listeningPorts returns the TCP ports on which the function's processes listen, or nothing where there is no /proc.
func listeningPorts() (ports []uint64) {
	open := map[string]bool{}
	for _, pid := range process.Descendants() {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor) // It may have been closed.
			open[target] = true
		}
	}
	// The columns, and the state of a listener.
	const address, state, inode, listening = 1, 3, 9, "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if row := strings.Fields(line); len(row) > inode && row[state] == listening && open["socket:["+row[inode]+"]"] {
				_, digits, _ := strings.Cut(row[address], ":")
				port, _ := strconv.ParseUint(digits, 16, 16)
				ports = append(ports, port)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
