package analyze

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

const (
	// shortStay is too little for the codec to learn and the handshake to pay off.
	shortStay  = 5 * time.Second
	snapAdvice = "Capture again with whole packets: tcpdump -s 0."
)

func (r *Result) note(cause Cause, format string, args ...any) {
	r.Notes = append(r.Notes, Note{Cause: cause, Text: fmt.Sprintf(format, args...)})
}

// Count returns a number with its noun, as in "1 packet" and "2 packets".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func percent(part, whole int64) string {
	if 0 < part && 100*part < whole {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}

func (a *Analysis) noteFile(s capture.Summary) {
	unit := "packet"
	if s.Trace {
		unit = "frame"
	}
	switch {
	case errors.Is(s.Damage, capture.ErrCutShort):
		a.note(CauseCutShort, "The file is cut short, as when a capture is still running or a copy broke off. The figures cover the %s before the cut.", Count(s.Packets, unit))
	case s.Damage != nil:
		a.note(CauseDamaged, "Reading stopped early, because %v. The figures cover the %s before that.", s.Damage, Count(s.Packets, unit))
	}
	if s.Foreign > 0 {
		a.note(CauseLinkType, "Link type %s is not supported, which leaves out %s. Capture on an Ethernet or loopback interface, or with tcpdump -i any.", s.ForeignLink, Count(s.Foreign, "frame"))
	}
	if s.Headless > 0 {
		a.note(CauseSnapLength, "A snap length of %d bytes cut %s short within the headers, so they are left out. %s", s.Snap, Count(s.Headless, "packet"), snapAdvice)
	}
	if s.Unfinished > 0 {
		a.note(CauseFragments, "IP fragments are missing from %s, which cannot be read. A filter on a port drops all fragments but the first, so filter on the host.", Count(s.Unfinished, "datagram"))
	}
	if s.Copies > 0 {
		a.note(CauseCopies, "The capture shows %s again on a second interface. Each counts once.", Count(s.Copies, "packet"))
	}
}

func (a *Analysis) noteNoGame(s capture.Summary) {
	switch frames := s.Other + s.Headless + s.Foreign + s.Unfinished; {
	case s.Packets == 0 && frames == 0 && s.Damage == nil:
		a.note(CauseNoPackets, "The capture is empty: it has a header and no packets. Check the interface and the filter that it was taken with.")
	case s.Packets == 0:
		a.note(CauseNoPackets, "The capture has %s, and no UDP or TCP packet that can be read.", Count(frames, "frame"))
	case a.options.Host.IsValid() || a.options.Transport != 0:
		a.note(CauseNoGame, "No game is among the packets that --server, --port and --transport leave.")
	case a.options.Port != 0:
		a.note(CauseNoGame, "No packet is to or from port %d.", a.options.Port)
	default:
		a.note(CauseNoGame, "Nothing here looks like a game, which keeps up a steady exchange. Capture a minute of play, or name the server's port with --port.")
	}
}

func (p *prediction) noteTraffic() {
	down, up := p.ledgers[model.Down], p.ledgers[model.Up]
	now, unread := down.all.Bytes+up.all.Bytes, down.unreadable.now+up.unreadable.now
	p.Game.UnreadShare = float64(unread) / float64(max(now, 1))
	switch {
	case p.cut > 0 && p.game.snap > 0:
		p.note(CauseSnapLength, "A snap length of %d bytes cut %d of the game's %s. Their true sizes are known, but %s of the bytes cannot be read, and count as saving nothing. %s",
			p.game.snap, p.cut, Count(p.Game.Packets, "packet"), percent(unread, now), snapAdvice)
	case unread > 0:
		p.note(CauseUnreadable, "Of the bytes on this port, %s do not make whole %s messages, and count as saving nothing. Parts are missing, or they are something else.", percent(unread, now), p.Game.Protocol)
	}
	encrypted := p.noteEncryption()
	if encrypted && len(p.options.Rules) == 0 {
		// Messages of one size at one rate are no sign of state if they cannot be read.
		p.withdrawOffers()
	}
	p.noteProtocol(encrypted)
	if down.followed != down.all || up.followed != up.all {
		p.note(CauseSampled, "The prediction follows %d players at a time, who account for %s of the bytes, and is scaled up to all.",
			maxFollowed, percent(down.followed.Bytes+up.followed.Bytes, now))
	}
	if p.dropped > 0 {
		p.note(CauseDropped, "The bridge would drop %s, because too many large ones come at once or they wait too long. They count as saving nothing.", Count(p.dropped, "datagram"))
	}
	if !p.Trace && p.Game.Players > 0 && min(down.all.Packets, up.all.Packets) == 0 {
		p.note(CauseOneWay, "The capture shows only one direction, so the other has only the bridge's own acks.")
	}
	if p.game.address.Addr().Is6() {
		packets := func(v ...Volume) int64 { return (v[0].Packets + v[1].Packets) * capture.IPv6Extra }
		p.note(CauseIPv6, "Headers count as IPv4's. IPv6 adds %d bytes to each packet: %s more now, and %s more with tickdelta.", capture.IPv6Extra,
			percent(packets(down.all, up.all), now), percent(packets(p.Down.Total.With[p.Plans[0]], p.Up.Total.With[p.Plans[0]]), p.total(p.Plans[0])))
	}
	if p.Game.Players > 0 && p.Game.PlayerSeconds < shortStay.Seconds()*float64(p.Game.Players) {
		p.note(CauseShort, "Players stay under %v on average, so the handshake and the first full messages weigh more than in real play. Capture a minute or more.", shortStay)
	}
	if p.options.Port == 0 && isWeb(p.game.port) {
		p.note(CauseDoubtful, "Port %d usually serves the web. It was taken for the game because nothing else was as busy.", p.game.port)
	}
}

func (r *Result) withdrawOffers() {
	r.Offers, r.Plans = nil, slices.DeleteFunc(r.Plans, func(plan string) bool { return plan == PlanSnapshots })
	for _, row := range slices.Concat(r.Down.Rows, r.Up.Rows, []Row{r.Down.Total, r.Up.Total}) {
		delete(row.With, PlanSnapshots)
	}
}

func (p *prediction) total(plan string) int64 {
	return p.Down.Total.With[plan].Bytes + p.Up.Total.With[plan].Bytes
}

// noteEncryption needs two signs, since random bytes that repeat compress well,
// and so does a protocol that only resembles TLS.
func (p *prediction) noteEncryption() bool {
	const (
		advice     = "tickdelta has to sit above the encryption. Capture with it turned off to see what the library would save inside the game."
		leastSaved = 0.3
	)
	saved := p.total(planRaw) - p.total(p.Plans[0])
	if float64(saved) > leastSaved*float64(p.Down.Total.MessageBytes+p.Up.Total.MessageBytes) {
		return false
	}
	switch cipher := p.game.protocol.Cipher; {
	case cipher != "":
		p.note(CauseEncrypted, "The traffic is encrypted with %s, so no message resembles another. %s", cipher, advice)
	case p.noise.random() && p.game.protocol.Game == tunnel.UDP:
		p.note(CauseEncrypted, "The datagrams are random bytes, so they are encrypted, or compressed already. %s If the cipher is kcp-go's own, the bridge can take its key.", advice)
	case p.noise.random():
		p.note(CauseEncrypted, "The messages are random bytes, so they are encrypted, or compressed already. %s", advice)
	default:
		return false
	}
	return true
}

func (p *prediction) noteProtocol(encrypted bool) {
	switch protocol := p.game.protocol; {
	case protocol.Opaque != "":
		p.note(CauseOpaque, "The bridge carries this %s as plain UDP, because %s. The game's own acks pass through, and no message can be skipped.", protocol.Inside, protocol.Opaque)
	case protocol.Framing.Width > 0:
		start := "They fit all that it sends here."
		if !p.game.opened {
			start = "They fit this capture, which lacks the start of every connection. If a greeting comes first, add its size as --length-skip."
		}
		p.note(CauseFraming, "The flags %s were inferred from where the server's writes end. %s", strings.Join(framingFlags(protocol), " "), start)
	case protocol.Game == tunnel.TCP && !encrypted:
		p.note(CauseFraming, "No length prefix was found that fits the whole capture and gains anything, so each write of the game counts as one message.")
	}
}

// histogram counts the bytes in the second halves of messages, away from any header that is in the clear.
type histogram [256]int64

func (h *histogram) add(message []byte) {
	const sample = 256
	for _, b := range message[max(len(message)/2, len(message)-sample):] {
		h[b]++
	}
}

// random reports whether the bytes have nearly eight bits of entropy each.
func (h *histogram) random() bool {
	const fewest, nearlyEight = 512, 7.85
	var total float64
	for _, n := range h {
		total += float64(n)
	}
	// A small sample understates entropy by about this much.
	entropy := float64(len(h)-1) / (2 * total * math.Ln2)
	for _, n := range h {
		share := float64(n) / total
		if n > 0 {
			entropy -= share * math.Log2(share)
		}
	}
	return total >= fewest && entropy >= nearlyEight
}
