package exec

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"simmer.dev/simmer/internal/x/process"
)

// listeners returns the TCP addresses at which the function's processes listen, or nothing where there is no /proc.
func listeners() (found []netip.AddrPort) {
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
				found = append(found, parseProcAddress(row[address]))
			}
		}
	}
	slices.SortFunc(found, func(a, b netip.AddrPort) int { return cmp.Compare(a.Port(), b.Port()) })
	return found
}

// parseProcAddress reads hexadecimal digits, in which the kernel prints each 32 bits of an IP address as a native number.
func parseProcAddress(text string) netip.AddrPort {
	hostDigits, portDigits, _ := strings.Cut(text, ":")
	words, _ := hex.DecodeString(hostDigits)
	var ip []byte
	for word := range slices.Chunk(words, 4) {
		ip = binary.NativeEndian.AppendUint32(ip, binary.BigEndian.Uint32(word))
	}
	host, _ := netip.AddrFromSlice(ip)
	port, _ := strconv.ParseUint(portDigits, 16, 16)
	return netip.AddrPortFrom(host.Unmap(), uint16(port))
}
