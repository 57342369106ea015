package game

import (
	"errors"
	"net"
	"unsafe"

	"golang.org/x/sys/windows"
)

// refused reports whether an error means that nothing listens at the game's address.
func refused(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, windows.WSAECONNRESET)
}

// hearRefusals turns "port unreachable" on again, which Go turns off for every UDP socket.
func hearRefusals(socket *net.UDPConn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var set error
	err = raw.Control(func(fd uintptr) {
		var returned uint32
		on := uint32(1)
		set = windows.WSAIoctl(windows.Handle(fd), windows.SIO_UDP_CONNRESET,
			(*byte)(unsafe.Pointer(&on)), uint32(unsafe.Sizeof(on)), nil, 0, &returned, nil, 0)
	})
	return errors.Join(err, set)
}
