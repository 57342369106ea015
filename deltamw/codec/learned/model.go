package learned

import rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"

// model holds the odds of all symbols.
type model struct {
	changes rc.Mixer
	topics  rc.SharedMixer
}

// A topic is something other than a change that a symbol can say. Topics are
// rarer and have many contexts, which are hashed into the shared rows.
const (
	topicPlace = iota
	topicKind
	topicSkip
	topicLiterals
	topicOperand
	topicDigit
	topicHigh
	topicLow
)

const (
	golden  = 0x9E3779B1
	maxSeen = 1 << 20
)

// changeRate and eventRate say how fast to learn: fast at first, then slowly.
func changeRate(seen int) uint8 { return uint8(20 + 100*4096/(seen+4096)) }
func eventRate(seen int) uint8  { return uint8(64 + 160*512/(seen+512)) }

// about returns the rows for a topic in four contexts.
func about(topic, a, b, c, d uint32) uint32 {
	topic <<= 2
	return (a<<5+topic)*golden>>24 | (b<<5+topic+1)*golden>>24<<8 | (c<<5+topic+2)*golden>>24<<16 | (d<<5+topic+3)*golden>>24<<24
}

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func abs(v int) int { return max(v, -v) }
