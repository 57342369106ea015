package dissect

import "github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"

const (
	// A guess needs at least fewestWrites, and learns nothing from more than mostWrites.
	fewestWrites = 16
	mostWrites   = 4096
)

// framings are the usual length prefixes, the likelier first. A wide field goes
// before a narrow one, which would fit the same bytes until a message grew.
var framings = func() (all []tunnel.Framing) {
	for _, width := range []int{4, 2, 3} {
		for _, offset := range []int{0, 1, 2, 4} {
			// The field may count the bytes after it, leave out a message type, or count the header too.
			for _, adjust := range []int{0, 1, 2, 4, -width, -width - offset} {
				all = append(all,
					tunnel.Framing{Width: width, Offset: offset, Adjust: adjust},
					tunnel.Framing{Width: width, Offset: offset, Adjust: adjust, LittleEndian: true})
			}
		}
	}
	return all
}()

// Writes returns the protocol that yields a TCP or KCP game's writes, for a FramingGuess.
func (p Protocol) Writes() Protocol {
	p.Framing = tunnel.Framing{}
	p.joinWrites = true
	return p
}

// FramingGuess finds the length prefix by which a game's writes are whole
// messages. The zero value is ready.
type FramingGuess struct {
	// Each direction's writes, and how many of them each framing fits.
	writes [2]int
	fits   [2][]int
}

// Add takes a write of direction 0 or 1, and reports whether more are wanted.
func (g *FramingGuess) Add(direction int, write []byte) bool {
	g.writes[direction]++
	if g.fits[direction] == nil {
		g.fits[direction] = make([]int, len(framings))
	}
	for i, framing := range framings {
		if fits(framing, write) {
			g.fits[direction][i]++
		}
	}
	return g.writes[0]+g.writes[1] < mostWrites
}

func fits(framing tunnel.Framing, write []byte) bool {
	// Zeros would fit any prefix, as a series of empty messages.
	const mostEmpty = 2
	for empty := 0; len(write) > 0; {
		size, _ := framing.Next(write, MaxMessage) // an error comes with a size of zero
		if size == framing.Offset+framing.Width+max(framing.Adjust, 0) {
			empty++
		}
		if size == 0 || size > len(write) || empty > mostEmpty {
			return false
		}
		write = write[size:]
	}
	return true
}

// Best returns the framing that nearly every write of both directions fits, or the zero one.
func (g *FramingGuess) Best() (best tunnel.Framing) {
	most := fewestWrites - 1
	for i, framing := range framings {
		total := 0
		for direction, writes := range g.writes {
			if writes == 0 {
				continue
			}
			// A capture may start within a write, and lack a few packets.
			total += g.fits[direction][i]
			if writes-g.fits[direction][i] > writes/20 {
				total = 0
				break
			}
		}
		if total > most {
			best = framing
			most = total
		}
	}
	return best
}
