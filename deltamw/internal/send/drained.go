package send

// Drained reports whether all that the game has handed over has left, so that an
// ack can set nothing off. It errs towards no.
func (s *Sender) Drained() bool {
	for _, each := range s.streams {
		l, isLatest := each.(*latest)
		if isLatest && (l.unsent || l.leaving != nil || l.paused || l.resyncDue != 0) {
			return false
		}
	}
	return s.outbox.queue.Len() == 0 && s.datagrams.cost == 0
}
