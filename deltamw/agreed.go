package deltamw

import "cmp"

// Codec returns the name of the codec agreed for what this end sends on a stream,
// and the names that the peer listed for that stream, which must not be changed.
// Until the ends agree it returns "" and nil. The answer may change when the peer restarts.
// The successor of a [codec.Upgradable] is reported under the name that Config has.
func (e *Endpoint) Codec(stream StreamID) (agreed string, peer []string) {
	e.mu.Lock()
	defer e.unlock()
	if e.session == nil || e.session.usual.out == nil || e.session.usual.in == nil {
		return "", nil
	}
	f := e.session.formats(stream)
	name := f.out.codec.Name()
	return cmp.Or(e.catalog.configuredAs[name], name), f.listed
}

// Codec is [Endpoint.Codec]: the codec agreed for a stream, and those that the peer listed.
func (c *Conn) Codec(stream StreamID) (agreed string, peer []string) { return c.end.Codec(stream) }
