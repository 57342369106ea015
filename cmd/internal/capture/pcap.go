package capture

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gopacket/gopacket/pcapgo"
)

// A pcap record begins with four numbers: seconds, their fraction, the captured length and the original one.
const pcapRecordHeader = 16

// startPcap leaves only the file's header to pcapgo, which stops at a record
// that holds more than its original length. Some drivers write those, and tcpdump reads on.
func (r *Reader) startPcap(content *bufio.Reader, magic byte) error {
	// pcapgo buffers with this same reader, so it takes no more than the header.
	file, err := pcapgo.NewReader(content)
	if err != nil {
		return err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if magic == 0xa1 {
		order = binary.BigEndian
	}
	unit := file.Resolution().ToDuration()
	var header [pcapRecordHeader]byte
	var data []byte
	r.read = func() (frame, error) {
		if _, err := io.ReadFull(content, header[:]); err != nil {
			return frame{}, err
		}
		captured, original := order.Uint32(header[8:]), order.Uint32(header[12:])
		if captured > maxFrame {
			return frame{}, fmt.Errorf("a packet claims %d bytes", captured)
		}
		data = slices.Grow(data[:0], int(captured))[:captured]
		if _, err := io.ReadFull(content, data); err != nil {
			return frame{}, unexpected(err)
		}
		return frame{
			time: time.Unix(int64(order.Uint32(header[:])), 0).Add(time.Duration(order.Uint32(header[4:])) * unit),
			link: linkType(file.LinkType()), data: data, missing: max(int(min(original, maxFrame))-len(data), 0),
		}, nil
	}
	return nil
}
