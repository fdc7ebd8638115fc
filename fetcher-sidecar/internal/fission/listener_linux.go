package fission

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// diagRequest is a netlink message that holds an inet_diag_req_v2; see sock_diag(7).
type diagRequest struct {
	Header                unix.NlMsghdr
	Family, Protocol      uint8
	_                     [2]uint8
	States                uint32
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                uint64
}

// anyCookie is INET_DIAG_NOCOOKIE.
const anyCookie = ^uint64(0)

// hasListener has the kernel look up the socket that would get a connection to an IPv4 address, which takes
// microseconds. It also returns false where there is no sock_diag, as under gVisor.
func hasListener(address netip.AddrPort) bool {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return false
	}
	defer unix.Close(fd)

	request := diagRequest{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, Cookie: anyCookie}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.LocalPort[:], address.Port())
	copy(request.Local[:], address.Addr().AsSlice())
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil || unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return false
	}

	// The kernel has answered by now, with the socket or with NLMSG_ERROR.
	n, _, err := unix.Recvfrom(fd, message, unix.MSG_DONTWAIT)
	if err != nil {
		return false
	}
	var reply unix.NlMsghdr
	_, err = binary.Decode(message[:n], binary.NativeEndian, &reply)
	return err == nil && reply.Type == unix.SOCK_DIAG_BY_FAMILY
}
