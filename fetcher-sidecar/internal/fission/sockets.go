package fission

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// socketTables list the TCP sockets of the whole pod, whose containers share a
// network namespace. To read one, Linux walks a hash table that is sized for the
// whole node, which takes milliseconds of CPU however few sockets there are.
var socketTables = []string{"/proc/net/tcp", "/proc/net/tcp6"}

// States as those tables give them.
const (
	stateEstablished = "01"
	stateListen      = "0A"
)

type socket struct {
	local, remote netip.AddrPort
	state         string
}

// anySocket reports whether a socket in the tables matches. Tables after the
// first may be absent, as on a kernel without IPv6.
func anySocket(tables []string, match func(socket) bool) (bool, error) {
	for i, table := range tables {
		found, err := anyInTable(table, match)
		if found || err != nil && (i == 0 || !errors.Is(err, fs.ErrNotExist)) {
			return found, err
		}
	}
	return false, nil
}

func anyInTable(table string, match func(socket) bool) (bool, error) {
	f, err := os.Open(table)
	if err != nil {
		return false, err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) >= 4 && match(socket{parseAddress(fields[1]), parseAddress(fields[2]), fields[3]}) {
			return true, nil
		}
	}
	return false, lines.Err()
}

// parseAddress reads an address such as 0100007F:22B8, in which each 32-bit word
// of the IP is in the machine's byte order. Anything else gives the zero value.
func parseAddress(field string) netip.AddrPort {
	ipHex, portHex, _ := strings.Cut(field, ":")
	ip, ipErr := hex.DecodeString(ipHex)
	port, portErr := strconv.ParseUint(portHex, 16, 16)
	if ipErr != nil || portErr != nil {
		return netip.AddrPort{}
	}
	for word := ip; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}
