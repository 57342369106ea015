package tunnel

import (
	"errors"
	"testing"
)

func TestFramingFindsTheEndOfAMessage(t *testing.T) {
	for name, c := range map[string]struct {
		framing Framing
		bytes   string
		want    int
		err     error
	}{
		"plain":              {Framing{}, "abc", 3, nil},
		"one byte":           {Framing{Width: 1}, "\x02", 3, nil},
		"big-endian":         {Framing{Width: 2}, "\x01\x02", 260, nil},
		"little-endian":      {Framing{Width: 3, LittleEndian: true}, "\x02\x01\x00", 261, nil},
		"after a type":       {Framing{Width: 2, Offset: 1}, "T\x00\x05", 8, nil},
		"counts itself":      {Framing{Width: 4, Adjust: -4}, "\x00\x00\x00\x09", 9, nil},
		"a header follows":   {Framing{Width: 1, Adjust: 2}, "\x00", 3, nil},
		"field not whole":    {Framing{Width: 2, Offset: 1}, "T\x00", 0, nil},
		"at the limit":       {Framing{Width: 2}, "\x03\xe6", 1000, nil},
		"over the limit":     {Framing{Width: 2}, "\x03\xe7", 0, ErrFraming},
		"would wrap":         {Framing{Width: 8}, "\xff\xff\xff\xff\xff\xff\xff\xff", 0, ErrFraming},
		"less than its head": {Framing{Width: 4, Adjust: -4}, "\x00\x00\x00\x03", 0, ErrFraming},
	} {
		if got, err := c.framing.Next([]byte(c.bytes), 1000); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: %d, %v; want %d, %v", name, got, err, c.want, c.err)
		}
	}
}

func TestFramingRefusesNonsense(t *testing.T) {
	for _, f := range []Framing{{Width: 5}, {Width: -1}, {Offset: 1}, {Width: 1, Offset: -1}, {Width: 1, Adjust: 1 << 20}} {
		if f.Check() == nil {
			t.Errorf("%+v passes", f)
		}
	}
}
