package tunnel

import (
	"errors"
	"fmt"
	"slices"
)

// maxFramingNumber bounds an offset and an adjustment, which are the size of a header.
const maxFramingNumber = 4096

// ErrFraming means that a game's bytes do not follow the configured length prefix.
var ErrFraming = errors.New("the game's bytes do not fit the length prefix")

// Framing says where the messages of a byte stream end. A message includes its
// length field and whatever comes before that. The zero Framing is plain bytes.
type Framing struct {
	// Width is the size of the length field, and Offset its place in the message.
	Width        int  `json:"width"`
	Offset       int  `json:"offset"`
	LittleEndian bool `json:"little_endian"`
	// Adjust is added to the field's value to give the number of bytes after the field.
	Adjust int `json:"adjust"`
}

// Check returns an error unless the framing makes sense.
func (f Framing) Check() error {
	switch {
	case f.Width == 0 && f != Framing{}:
		return errors.New("length-offset, length-order and length-adjust need a length-width")
	case !slices.Contains([]int{0, 1, 2, 3, 4, 8}, f.Width):
		return fmt.Errorf("length-width is %d, not 1, 2, 3, 4 or 8", f.Width)
	case f.Offset < 0 || f.Offset > maxFramingNumber:
		return fmt.Errorf("length-offset is %d, outside 0 to %d", f.Offset, maxFramingNumber)
	case f.Adjust < -maxFramingNumber || f.Adjust > maxFramingNumber:
		return fmt.Errorf("length-adjust is %d, outside %d to %d", f.Adjust, -maxFramingNumber, maxFramingNumber)
	}
	return nil
}

// Next returns the length of the message that b starts with, which may be more
// than b holds, or zero if b ends before the length field does. Of plain bytes
// it takes as many as limit allows.
func (f Framing) Next(b []byte, limit int) (int, error) {
	if f.Width == 0 {
		return min(len(b), limit), nil
	}
	head := f.Offset + f.Width
	if len(b) < head {
		return 0, nil
	}
	var value uint64
	for i, digit := range b[f.Offset:head] {
		if !f.LittleEndian {
			i = f.Width - 1 - i
		}
		value |= uint64(digit) << (8 * i)
	}
	size := int64(min(value, 1<<62)) + int64(head+f.Adjust)
	switch {
	case size > int64(limit):
		return 0, fmt.Errorf("%w: a length field says %d, and max-message is %d", ErrFraming, value, limit)
	case size < int64(head):
		return 0, fmt.Errorf("%w: a length field says %d, and length-adjust is %d", ErrFraming, value, f.Adjust)
	}
	return int(size), nil
}
