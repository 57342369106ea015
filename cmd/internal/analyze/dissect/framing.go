package dissect

import (
	"bytes"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

const (
	// A guess needs at least fewestWrites, and learns nothing from more than mostWrites.
	fewestWrites = 16
	mostWrites   = 4096
	// longestGreeting bounds the search within one write.
	longestGreeting = 256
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
	p = p.Unframed()
	p.joinWrites = true
	return p
}

// FramingGuess finds the length prefix by which a server's writes are whole
// messages. The zero value is ready.
type FramingGuess struct {
	// fits counts, for each framing, how many of the writes it fits.
	writes int
	fits   []int
}

// Add takes a write, and reports whether more are wanted.
func (g *FramingGuess) Add(write []byte) bool {
	g.writes++
	if g.fits == nil {
		g.fits = make([]int, len(framings))
	}
	for i, framing := range framings {
		if fits(framing, write) {
			g.fits[i]++
		}
	}
	return g.writes < mostWrites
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

// Best returns the framing that most writes fit, or the zero one. It is only a candidate, for [ByteStream.Misfit] to judge.
func (g *FramingGuess) Best() (best tunnel.Framing) {
	// A capture may start within a write and lack a few packets, and a greeting fits nothing.
	most := max(fewestWrites-1, g.writes*3/4)
	for i, count := range g.fits {
		if count > most {
			best = framings[i]
			most = count
		}
	}
	return best
}

// OpeningWrites is how many of a connection's first writes Greeting wants.
const OpeningWrites = 8

// Greeting returns how many bytes of a connection's first writes come before those that fit a framing.
func Greeting(framing tunnel.Framing, writes [][]byte) int {
	all := bytes.Join(writes, nil)
	start := 0
	for _, write := range writes {
		if fits(framing, all[start:]) {
			return start
		}
		// The first message may share a write with the greeting. It is then the longest end that fits.
		for within := 1; within < min(len(write), longestGreeting); within++ {
			if fits(framing, write[within:]) && fits(framing, all[start+within:]) {
				return start + within
			}
		}
		start += len(write)
	}
	return 0
}
