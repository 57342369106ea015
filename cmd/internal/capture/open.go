package capture

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"github.com/gopacket/gopacket/pcapgo"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tickdelta/tickdelta/internal/trace"
)

const (
	// maxFrame is four times libpcap's largest snap length.
	maxFrame   = 1 << 20
	readBuffer = 64 << 10
	// maxZstdWindow is that of `zstd --long`.
	maxZstdWindow = 128 << 20
	// sniffSize is enough to tell text from bytes.
	sniffSize = 64
)

// A trace has no addresses, so its frames get these.
var (
	TraceServer = netip.MustParseAddrPort("127.0.0.1:7777")
	traceClient = netip.MustParseAddrPort("127.0.0.1:49152")
)

// Open starts reading a pcap, a pcapng or a trace, which may be under gzip or
// zstd. It goes by content, not by name.
func Open(file io.Reader) (*Reader, error) {
	r := &Reader{release: func() {}}
	content, err := r.unpack(bufio.NewReaderSize(file, readBuffer))
	if err == nil {
		err = r.start(content)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func begins(b []byte, magics ...string) bool {
	for _, magic := range magics {
		if bytes.HasPrefix(b, []byte(magic)) {
			return true
		}
	}
	return false
}

// isSkippableFrame knows the sixteen magic numbers of zstd's metadata, with which pzstd begins a file.
func isSkippableFrame(b []byte) bool {
	return len(b) > 0 && b[0]>>4 == 5 && begins(b[1:], "\x2a\x4d\x18")
}

func (r *Reader) unpack(file *bufio.Reader) (*bufio.Reader, error) {
	head, _ := file.Peek(sniffSize) // start meets any error again
	switch {
	case begins(head, "\x1f\x8b"):
		content, err := gzip.NewReader(file)
		if err != nil {
			return nil, nameDamage(err)
		}
		return bufio.NewReaderSize(content, readBuffer), nil
	case begins(head, "\x28\xb5\x2f\xfd"), isSkippableFrame(head):
		content, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		r.release = content.Close
		return bufio.NewReaderSize(content, readBuffer), nil
	}
	return file, nil
}

func (r *Reader) start(content *bufio.Reader) error {
	head, err := content.Peek(sniffSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case len(head) == 0:
		return ErrEmpty
	case begins(head, "\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d"):
		err = r.startPcap(content, head[0])
	case begins(head, "\x0a\x0d\x0d\x0a"):
		err = r.startPcapng(content)
	case begins(head, "SDTRACE1"):
		r.startTrace(content)
		return nil
	default:
		return fmt.Errorf("%w: %s", ErrNotCapture, describe(head))
	}
	if err != nil {
		return nameDamage(err)
	}
	return nil
}

func (r *Reader) startPcapng(content *bufio.Reader) error {
	blocks := &blockFilter{source: content}
	file, err := pcapgo.NewNgReader(blocks, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	if err != nil {
		return err
	}
	r.read = func() (frame, error) {
		data, info, err := file.ZeroCopyReadPacketData()
		if err != nil {
			return frame{}, cmp.Or(blocks.err, err)
		}
		from, err := file.Interface(info.InterfaceIndex)
		return frame{
			time: info.Timestamp, link: linkType(from.LinkType), place: uint32(info.InterfaceIndex),
			data: data, missing: max(info.Length-len(data), 0),
		}, err
	}
	return nil
}

func (r *Reader) startTrace(content io.Reader) {
	next, stop := iter.Pull2(trace.Frames(content))
	release := r.release
	r.release = func() {
		stop()
		release()
	}
	r.summary.Trace = true
	r.read = func() (frame, error) {
		f, err, ok := next()
		if !ok {
			err = io.EOF
		}
		return frame{time: time.Unix(0, 0).Add(f.Time), link: linkTrace, data: f.Data}, err
	}
}

func nameDamage(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, trace.ErrTruncated) {
		return ErrCutShort
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

const (
	unpackFirst  = ", so unpack it first"
	convertFirst = ", so convert it first: editcap -F pcapng FILE OUT"
)

// lookalikes are the files that people take for a capture.
var lookalikes = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive" + unpackFirst},
	{"7z\xbc\xaf", "a 7z archive" + unpackFirst},
	{"\xfd7zXZ", "compressed with xz" + unpackFirst},
	{"BZh", "compressed with bzip2" + unpackFirst},
	{"\x04\x22\x4d\x18", "compressed with lz4" + unpackFirst},
	{"\x1f\x8b", "compressed twice" + unpackFirst},
	{"snoop\x00", "a snoop capture" + convertFirst},
	{"GMBU", "a Network Monitor capture" + convertFirst},
	{"\x34\xcd\xb2\xa1", "a modified pcap" + convertFirst},
	{"\xff\xfe", "UTF-16 text, which PowerShell's > makes of a capture, so save it with -w FILE"},
}

// describe says what a file of another type seems to be.
func describe(head []byte) string {
	for _, other := range lookalikes {
		if begins(head, other.magic) {
			return "it is " + other.what
		}
	}
	binary := func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) }
	if !strings.ContainsFunc(string(head), binary) {
		return "it is text, so save the packets themselves, as tcpdump -w FILE does"
	}
	return fmt.Sprintf("it begins with the bytes % x", head[:min(len(head), 8)])
}
