//go:build !linux

package game

// segments estimates how many TCP segments have come and gone: one for each
// read or write, and a bare ack for every second one that no answer covers.
func (c *tcpConn) segments() (from, to uint64) {
	reads, writes := c.from.calls.Load(), c.to.calls.Load()
	return max(reads, writes/2), max(writes, reads/2)
}
