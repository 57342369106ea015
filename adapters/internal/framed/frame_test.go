package framed

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

func reader(data []byte) *bufio.Reader {
	return bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(data)), readBuffer)
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for _, size := range []int{1, readBuffer, readBuffer + 1} {
		frame := appendFrame(nil, make([]byte, size))
		for n := 1; n < len(frame); n++ {
			if _, err := readFrame(reader(frame[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%d of %d bytes: got %v", n, len(frame), err)
			}
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02hi\x00\x00\x00\x00"))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add(appendFrame(nil, make([]byte, readBuffer+1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again []byte
		r := reader(data)
		for msg, err := readFrame(r); err == nil; msg, err = readFrame(r) {
			again = appendFrame(again, msg)
		}
		if !bytes.HasPrefix(data, again) {
			t.Errorf("the messages frame as %x, which is not how %x begins", again, data)
		}
	})
}
