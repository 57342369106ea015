package main

import (
	"bytes"
	"errors"
	"io"
	"net/netip"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/compare"
)

// rival is a compressor built into a captured game, on the game's own transport.
// So it pays for no tunnel and no handshake.
type rival struct {
	name      string
	newWriter func(io.Writer) (compare.Compressor, error)
}

var rivals = []rival{{"deflate", compare.NewDeflate}, {"zstd", compare.NewZstd}}

// measure returns the IP bytes of a port's packets, as they are and compressed.
//
// Each direction of a TCP connection is one stream, flushed for each segment.
// A datagram may get lost, so it is compressed alone, and goes as it is if that
// is smaller. Nothing is charged for saying which of the two it is.
func (r rival) measure(file []byte, port uint16) (plain, packed int64, err error) {
	reader, err := capture.Open(bytes.NewReader(file))
	if err != nil {
		return 0, 0, err
	}
	defer reader.Close()
	var output bytes.Buffer
	writers := map[flow]compare.Compressor{}
	for p, ok := reader.Next(); ok; p, ok = reader.Next() {
		if p.Src.Port() != port && p.Dst.Port() != port {
			continue
		}
		key := flow{p.Transport, p.Src, p.Dst}
		if writers[key] == nil {
			writers[key], err = r.newWriter(&output)
			if err != nil {
				return 0, 0, err
			}
		}
		smaller := *p
		smaller.Length, err = compressedSize(writers[key], &output, p)
		if err != nil {
			return 0, 0, err
		}
		_, before := p.Wire()
		_, after := smaller.Wire()
		plain += int64(before)
		packed += int64(after)
	}
	return plain, packed, nil
}

type flow struct {
	transport capture.Transport
	from, to  netip.AddrPort
}

func compressedSize(writer compare.Compressor, output *bytes.Buffer, p *capture.Packet) (int, error) {
	if p.Cut() {
		return 0, errors.New("a packet is cut short by the snap length")
	}
	if p.Length == 0 {
		return 0, nil
	}
	output.Reset()
	if p.Transport == capture.TCP {
		_, err := writer.Write(p.Payload)
		err = errors.Join(err, writer.Flush())
		return output.Len(), err
	}
	writer.Reset(output)
	_, err := writer.Write(p.Payload)
	err = errors.Join(err, writer.Close())
	return min(output.Len(), p.Length), err
}
