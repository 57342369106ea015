package game

import "golang.org/x/sys/unix"

// segments returns how many TCP segments have come and gone, bare acks included.
func (c *tcpConn) segments() (from, to uint64) {
	if raw, err := c.socket.SyscallConn(); err == nil {
		// Once the socket is closed this fails, and the last counts stand.
		_ = raw.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				c.lastInfo.Store(&[2]uint64{uint64(info.Segs_in), uint64(info.Segs_out)})
			}
		})
	}
	if last := c.lastInfo.Load(); last != nil {
		return last[0], last[1]
	}
	return 0, 0
}
