package c_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// readNetconn passes bytes to the client, a few at a time, and returns what its game gets.
func (d *driver) readNetconn(received []byte) (written []byte) {
	for piece := range slices.Chunk(received, 1+len(received)/7) {
		for _, result := range d.do("netconn-read", piece) {
			if !strings.HasPrefix(result, "write ") {
				d.fatal(result)
			}
			written = append(written, lastHex(result)...)
		}
	}
	return written
}

func TestNetconnIsEchoedByGo(t *testing.T) {
	const banner = "the server speaks first"
	var records [][]byte
	for _, c := range loadChains(chainFiles[2].path) {
		for _, step := range c.Steps {
			records = append(records, fromHex(step.Bytes))
		}
	}
	for name, messages := range map[string][][]byte{"chatter": chatter(6, 301), "protobuf": records[:301]} {
		t.Run(name, func(t *testing.T) {
			d := sanitized.driver(t)
			listener := testkit.Own(t, testkit.Must(net.Listen("tcp", "127.0.0.1:0")))
			socket := testkit.Own(t, testkit.Must(net.Dial("tcp", listener.Addr().String())))
			server := testkit.Own(t, netconn.Server(testkit.Must(listener.Accept()), netconn.Config{}))
			testkit.Must(server.Write([]byte(banner)))
			go func() { _, _ = io.Copy(server, server) }()

			want := []byte(banner)
			var got []byte
			buffer := make([]byte, 1<<16)
			testkit.NoError(t, socket.SetDeadline(time.Now().Add(time.Minute)))
			for i, message := range append(messages, testkit.Noise(1, 70000), testkit.Pattern(70000), nil) {
				wantLines(t, "a write's errors", d.do("netconn-write 0", message), nil)
				want = append(want, message...)
				if i%3 > 0 {
					continue
				}
				testkit.Must(socket.Write(lastHex(d.do("netconn-output")[0])))
				for len(got) < len(want)-8 || (message == nil && len(got) < len(want)) {
					got = append(got, d.readNetconn(buffer[:testkit.Must(socket.Read(buffer))])...)
				}
			}
			if !bytes.Equal(got, want) {
				t.Errorf("%d bytes came back for %d, or they differ", len(got), len(want))
			}
		})
	}
}

func TestNetconnFrames(t *testing.T) {
	for name, c := range map[string]struct {
		frames string
		want   []string
	}{
		"a packet":          {"fd00fe02aabb", []string{"packet aabb"}},
		"no codec":          {"fe02aabb", []string{"error malformed"}},
		"an unknown codec":  {"fd02", []string{"error malformed"}},
		"nine codecs":       {strings.Repeat("fd00", 9), []string{"error malformed"}},
		"a long header":     {"fd00ff21", []string{"error malformed"}},
		"a long packet":     {"fd00fe818001", []string{"error malformed"}},
		"a size that lasts": {"fd00fc80808001", []string{"error malformed"}},
		"a wrong checksum":  {"fd0002ff0700000000", []string{"error checksum"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := sanitized.driver(t)
			mark := d.netconnMark()
			wantLines(t, "before the mark", d.do("netconn-read", append([]byte{7}, mark[:3]...)), []string{"write 07"})
			wantLines(t, "a false mark", d.do("netconn-read", mark[:5]), []string{"write " + toHex(mark[:3])})
			wantLines(t, "the frames", d.do("netconn-read", toHex(mark[5:])+"01"+c.frames), c.want)
		})
	}
}

func (d *driver) netconnMark() []byte {
	mark := lastHex(d.do("netconn-output")[0])[8:16]
	for i := range mark {
		mark[i] ^= 0xff
	}
	return mark
}

func TestNetconnGivesAHeaderApart(t *testing.T) {
	d := sanitized.driver(t)
	mark := d.netconnMark()
	sum := crc32.Checksum(slices.Concat(mark, fromHex("0203aabbccddee")), crc32.MakeTable(crc32.Castagnoli))
	received := binary.LittleEndian.AppendUint32(slices.Concat(mark, fromHex("01fd00ff0206ffaabbccddee")), sum)
	wantLines(t, "the writes", d.do("netconn-read", received), []string{"write aabb", "write ccddee"})
}

func TestNetconnGivesWhatItHeldBackAtTheEnd(t *testing.T) {
	d := sanitized.driver(t)
	start := d.netconnMark()[:4]
	wantLines(t, "before the end", d.do("netconn-read", start), nil)
	wantLines(t, "at the end", d.do("netconn-read"), []string{"write " + toHex(start)})
}
