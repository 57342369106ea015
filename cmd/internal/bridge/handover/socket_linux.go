package handover

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported says whether this system can hand a port over.
const Supported = true

func control(socket syscall.RawConn, act func(fd int) error) error {
	var failure error
	err := socket.Control(func(fd uintptr) { failure = act(int(fd)) })
	return errors.Join(err, failure)
}

// Share lets another process of the same user bind a socket's address too. It is a [net.ListenConfig.Control].
func Share(_, _ string, socket syscall.RawConn) error {
	return control(socket, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
}

func duplicate(socket syscall.RawConn) (file *os.File, err error) {
	err = control(socket, func(fd int) error {
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			file = os.NewFile(uintptr(copied), "link")
		}
		return err
	})
	return file, err
}

// checkPeer refuses a process of another user, with whom the kernel would not share the port.
func checkPeer(conn *net.UnixConn) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return control(socket, func(fd int) error {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && int(peer.Uid) != os.Geteuid() {
			return fmt.Errorf("it runs as user %d, and the new bridge as user %d", os.Geteuid(), peer.Uid)
		}
		return err
	})
}

// claim steers the datagrams from some source ports to the first socket of a shared port, and all others to the second.
func claim(link *os.File, ports []uint16) error {
	socket, err := link.SyscallConn()
	if err != nil {
		return err
	}
	program := steering(ports)
	if len(program) > unix.BPF_MAXINSNS {
		return fmt.Errorf("%d links are more than the kernel can steer", len(ports))
	}
	return control(socket, func(fd int) error {
		filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
		return os.NewSyscallError("SO_ATTACH_REUSEPORT_CBPF", unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF, filter))
	})
}

// steering returns a classic BPF program whose result is the index of a socket.
// While there is only one, the kernel gives that every datagram.
func steering(ports []uint16) []unix.SockFilter {
	const (
		// ipHeader is the kernel's SKF_NET_OFF, from which offsets count within the IP header.
		ipHeader               = 1<<32 - 0x100000
		ipv6Version, ipv6Size  = 0x60, 40
		predecessor, successor = 0, 1
		longestJump            = 255
	)
	program := []unix.SockFilter{
		// X becomes the size of the IP header, and A the source port that follows it.
		{Code: unix.BPF_LDX | unix.BPF_IMM, K: ipv6Size},
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: ipHeader},
		{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: ipv6Version, Jt: 1},
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH, K: ipHeader},
		{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_IND, K: ipHeader},
	}
	for group := range slices.Chunk(ports, longestJump) {
		for i, port := range group {
			program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(port), Jt: uint8(len(group) - i)})
		}
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: predecessor})
	}
	return append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: successor})
}
