package deltamw

// Codec returns the name of the codec agreed for what this end sends on a stream,
// and the names that the peer listed for that stream, which must not be changed.
// Until the ends agree it returns "" and nil. The answer may change when the peer restarts.
// The agreed name is always one that Config has: "fields" also stands for its later format, "fields2".
func (e *Endpoint) Codec(stream StreamID) (agreed string, peer []string) {
	e.lock()
	defer e.unlock()
	if e.receiver == nil {
		return "", nil
	}
	formats := e.session.Formats(uint16(stream))
	return e.catalog.ConfiguredName(formats.Out), formats.Listed
}

// Codec is [Endpoint.Codec]: the codec agreed for a stream, and those that the peer listed.
func (c *Conn) Codec(stream StreamID) (agreed string, peer []string) { return c.end.Codec(stream) }

// Version returns the wire version that the ends have agreed on, or zero until they have.
// Below 2, the connection does without Config.Chained, Config.AfterSends, Config.Redundant
// and the tick of SendAt.
func (e *Endpoint) Version() int {
	e.lock()
	defer e.unlock()
	if e.receiver == nil {
		return 0
	}
	return e.session.Version
}

// Version is [Endpoint.Version]: the wire version that the ends have agreed on.
func (c *Conn) Version() int { return c.end.Version() }
