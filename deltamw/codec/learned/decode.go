package learned

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

var (
	errTooLarge = fmt.Errorf("learned: payload rebuilds more bytes than the limit: %w", codec.ErrTooLarge)
	errSource   = fmt.Errorf("learned: copy from outside the baseline and the bytes rebuilt so far: %w", codec.ErrMalformed)
	errSurprise = fmt.Errorf("learned: change outside its gap: %w", codec.ErrMalformed)
)

type decoder struct {
	frame
	in     rc.Decoder
	limit  int // the position that the target may not pass
	copied int // how far the current copy has been made
}

func (d *decoder) decode(payload []byte, limit int) error {
	d.in.Reset(payload)
	defer d.in.Reset(nil)
	d.limit = d.baseLen + max(limit, 0)
	for {
		literals := d.in.Number(&d.model.literals)
		if err := d.reserve(int64(literals)); err != nil {
			return err
		}
		d.decodeLiterals(int(literals))
		length, err := d.decodeJump(literals > 0)
		if err != nil || length == 0 {
			return err
		}
		if err := d.decodeCopy(d.pos + length); err != nil {
			return err
		}
	}
}

// reserve makes room for n more bytes.
func (d *decoder) reserve(n int64) error {
	if n > int64(d.limit-d.pos) {
		return errTooLarge
	}
	d.window = slices.Grow(d.window, int(n))[:d.pos+int(n)]
	d.tracked.grow(len(d.window) - d.baseLen)
	return nil
}

func (d *decoder) decodeLiterals(n int) {
	d.keepLiterals(n)
	var prev byte
	for range n {
		high := d.in.Symbol(&d.model.high[prev>>6])
		prev = byte(high<<4 | d.in.Symbol(&d.model.low[high]))
		d.window[d.pos] = prev
		d.pos++
	}
}

func (d *decoder) decodeJump(afterLiterals bool) (int, error) {
	jump := d.in.Symbol(&d.model.jumps[b2i(afterLiterals)|b2i(d.jump >= jumpRecent)<<1])
	source := int64(-1)
	switch jump {
	case jumpEnd:
		return 0, nil
	case jumpResume:
		source = int64(d.stop)
	case jumpStay:
		source = int64(d.pos - d.distance)
	case jumpHome:
		source = int64(d.home)
	case jumpFormer:
		source = int64(d.pos - d.former)
	case jumpSkip:
		source = int64(d.stop) + int64(d.in.Number(&d.model.shift[0]))
	case jumpRepeat:
		source = int64(d.stop) - int64(d.in.Number(&d.model.shift[0]))
	case jumpPastHome:
		source = int64(d.home) + int64(d.in.Number(&d.model.shift[1]))
	case jumpBeforeHome:
		source = int64(d.home) - int64(d.in.Number(&d.model.shift[1]))
	case jumpRecent:
		source = int64(d.pos) - int64(d.in.Number(&d.model.shift[2]))
	case jumpFar:
		source = int64(d.in.Raw(uint(bits.Len(uint(d.pos)))))
	}
	length := int64(d.baseLen) - source
	if !d.in.Flag(&d.model.toEnd[b2i(d.pos == d.baseLen)]) {
		length = int64(d.in.Number(&d.model.length)) + 1
	}
	if source < 0 || source >= int64(d.pos) || length < 1 {
		return 0, errSource
	}
	if err := d.reserve(length); err != nil {
		return 0, err
	}
	d.advance(jump, d.pos, piece{distance: d.pos - int(source), length: int(length)})
	return int(length), nil
}

// copyTo makes the copy up to end at least.
func (d *decoder) copyTo(end int) {
	for source := d.copied - d.distance; d.copied < end; {
		d.copied += copy(d.window[d.copied:end], d.window[source:d.copied])
	}
}

func (d *decoder) decodeCopy(end int) error {
	d.copied = d.pos
	d.copyTo(min(end, d.pos+d.distance))
	tracks := d.tracksFrom(d.pos - d.distance)
	for at := d.pos; at < end; at += block {
		for todo := d.trackedFrom(at-d.distance) & below(end-at); todo != 0; todo &= todo - 1 {
			pos := at + bits.TrailingZeros64(todo)
			for d.decodeByte(pos, tracks[0]) == symEscape {
				if err := d.decodeSurprise(pos); err != nil {
					return err
				}
			}
			tracks = tracks[1:]
		}
	}
	for d.pos < end && d.in.Flag(d.moreOdds(end-d.pos)) {
		if err := d.decodeSurprise(end); err != nil {
			return err
		}
	}
	d.copyTo(end)
	d.pos = end
	return nil
}

func (d *decoder) decodeSurprise(limit int) error {
	gap, skip := limit-d.pos, 0
	if gap > 1 {
		switch n := d.in.Symbol(d.gapOdds(gap)); n {
		case 0:
		case 14:
			skip = int(d.in.Raw(uint(bits.Len(uint(gap)))))
		case 15:
			skip = gap - 1
		default:
			skip = int(1<<(n-1) | d.in.Raw(uint(n-1)))
		}
	}
	if skip >= gap {
		return errSurprise
	}
	for pos := d.pos + skip; pos < limit; pos++ {
		d.copyTo(pos + 1)
		switch d.decodeByte(pos, track{}) {
		case symEscape:
			return errSurprise
		case symSame:
			return nil
		}
	}
	return nil
}

func (d *decoder) decodeByte(pos int, t track) byte {
	c := d.forecast(pos, t)
	symbol := byte(d.in.Symbol(c.odds))
	if symbol != symEscape {
		v := c.value(symbol, byte(d.in.Raw(uint(extraBits[symbol]))))
		d.window[pos] = v
		d.observe(pos, t, &c, symbol, v)
		d.pos = pos + 1
	}
	return symbol
}
