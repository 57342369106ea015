package framed

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

const mark = "\xfe\x00\x00\x01"

func reader(data []byte) *frameReader {
	return newFrameReader(iotest.HalfReader(bytes.NewReader(data)))
}

func TestShortLengths(t *testing.T) {
	for size, header := range map[int]string{
		1: "\x01", 127: "\x7f", 128: "\x80\x01", 16383: "\xff\x7f", 16384: "\x80\x80\x01", MaxMessage: "\x80\x80\x80\x01",
	} {
		msg := bytes.Repeat([]byte{7}, size)
		w := frameWriter{short: true}
		framed := w.append(w.append(nil, msg), msg)
		frame := header + string(msg)
		if string(framed) != mark+frame+frame {
			t.Errorf("%d bytes are framed as %.8x", size, framed)
		}
		r := reader(framed)
		for range 2 {
			if got, err := r.next(); err != nil || !bytes.Equal(got, msg) {
				t.Errorf("%d bytes are read as %d, %v", size, len(got), err)
			}
		}
	}
}

func TestBadShortLengthsAreNamed(t *testing.T) {
	for _, header := range []string{"\x81\x00", "\x80\x80\x00", "\x81\x80\x80\x01", "\x80\x80\x80\x80\x01", mark} {
		if _, err := reader([]byte(mark + header + "rest")).next(); !errors.Is(err, ErrFraming) {
			t.Errorf("%q: got %v", header, err)
		}
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for _, short := range []bool{false, true} {
		for _, size := range []int{1, readBuffer, readBuffer + 1} {
			w := frameWriter{short: short}
			frame := w.append(nil, make([]byte, size))
			for n := 1; n < len(frame); n++ {
				want := io.ErrUnexpectedEOF
				if string(frame[:n]) == mark {
					want = io.EOF
				}
				if _, err := reader(frame[:n]).next(); !errors.Is(err, want) {
					t.Fatalf("%d of %d bytes: got %v", n, len(frame), err)
				}
			}
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02hi\x00\x00\x00\x00"))
	f.Add([]byte("\x00\x00\x00\x02hi" + mark + "\x02ho\x00"))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add(new(frameWriter).append(nil, make([]byte, readBuffer+1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again []byte
		var w frameWriter
		r := reader(data)
		for msg, err := r.next(); err == nil; msg, err = r.next() {
			w.short = r.short
			again = w.append(again, msg)
		}
		if !bytes.HasPrefix(data, again) {
			t.Errorf("the messages frame as %x, which is not how %x begins", again, data)
		}
	})
}
