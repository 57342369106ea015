package wire

import (
	"encoding/binary"
	"fmt"
)

// Kind says what a command does.
type Kind uint8

// The twelve commands, with their numbers on the wire.
const (
	Acknowledge Kind = iota + 1
	Connect
	VerifyConnect
	Disconnect
	Ping
	SendReliable
	SendUnreliable
	SendFragment
	SendUnsequenced
	BandwidthLimit
	ThrottleConfigure
	SendUnreliableFragment
)

const (
	kindMask        = 0x0F
	flagUnsequenced = 1 << 6
	flagWantsAck    = 1 << 7
)

var kinds = [kindMask + 1]struct {
	name string
	size int
}{
	Acknowledge:            {"acknowledge", 8},
	Connect:                {"connect", 48},
	VerifyConnect:          {"verify connect", 44},
	Disconnect:             {"disconnect", 8},
	Ping:                   {"ping", 4},
	SendReliable:           {"reliable", 6},
	SendUnreliable:         {"unreliable", 8},
	SendFragment:           {"fragment", 24},
	SendUnsequenced:        {"unsequenced", 8},
	BandwidthLimit:         {"bandwidth limit", 12},
	ThrottleConfigure:      {"throttle configure", 16},
	SendUnreliableFragment: {"unreliable fragment", 24},
}

// Size returns the length of such a command without its data, or zero if the
// kind is unknown.
func (k Kind) Size() int {
	if k > kindMask {
		return 0
	}
	return kinds[k].size
}

// String returns the command's name in lower case.
func (k Kind) String() string {
	if k.Size() == 0 {
		return fmt.Sprintf("command %d", uint8(k))
	}
	return kinds[k].name
}

// Command is one command of any kind. Fields that its kind lacks are zero.
type Command struct {
	Kind     Kind
	WantsAck bool
	Channel  uint8 // 255 in commands about the connection itself

	// Seq numbers the reliable commands of a channel from 1. An unreliable
	// command has the Seq of the reliable one before it, and an Acknowledge
	// that of the command it answers.
	Seq uint16

	// Order is the packet's number. SendUnreliable and SendUnreliableFragment
	// count from 1 after each reliable command of the channel, SendUnsequenced
	// counts across all channels, and SendFragment has its first fragment's Seq.
	Order uint16

	EchoedTime uint16    // Acknowledge: the SentTime of the datagram it answers
	UserData   uint32    // Connect, Disconnect
	Data       []byte    // the five Send kinds; at most 65,535 bytes
	Fragment   Fragment  // SendFragment, SendUnreliableFragment
	Handshake  Handshake // Connect, VerifyConnect
	Bandwidth  Bandwidth // Connect, VerifyConnect, BandwidthLimit
	Throttle   Throttle  // Connect, VerifyConnect, ThrottleConfigure
}

// Fragment places a command's data in a larger packet.
type Fragment struct {
	Count, Index  uint32
	Total, Offset uint32 // bytes
}

// Handshake is what a client asks for, or what the server grants.
type Handshake struct {
	Peer            uint16 // the Header.Peer that the sender wants to receive
	SessionToClient uint8  // 255 from a client that has had no session
	SessionToServer uint8
	MTU             uint32
	Window          uint32 // reliable bytes in flight
	Channels        uint32
	ConnectID       uint32
}

// Bandwidth is what the sender can take and give, in bytes per second. Zero is
// no limit.
type Bandwidth struct{ Incoming, Outgoing uint32 }

// Throttle tunes how libenet discards unreliable packets when the round trip grows.
type Throttle struct{ Interval, Acceleration, Deceleration uint32 }

// Append appends the command to dst.
func (c *Command) Append(dst []byte) []byte {
	first := byte(c.Kind)
	if c.WantsAck {
		first |= flagWantsAck
	} else if c.Kind == SendUnsequenced || c.Kind == Disconnect {
		first |= flagUnsequenced
	}
	dst = put16(append(dst, first, c.Channel), c.Seq)
	switch c.Kind {
	case Acknowledge:
		return put16(dst, c.Seq, c.EchoedTime)
	case Connect, VerifyConnect:
		h := &c.Handshake
		dst = append(put16(dst, h.Peer), h.SessionToClient, h.SessionToServer)
		dst = put32(dst, h.MTU, h.Window, h.Channels, c.Bandwidth.Incoming, c.Bandwidth.Outgoing,
			c.Throttle.Interval, c.Throttle.Acceleration, c.Throttle.Deceleration, h.ConnectID)
		if c.Kind == Connect {
			dst = put32(dst, c.UserData)
		}
		return dst
	case Disconnect:
		return put32(dst, c.UserData)
	case BandwidthLimit:
		return put32(dst, c.Bandwidth.Incoming, c.Bandwidth.Outgoing)
	case ThrottleConfigure:
		return put32(dst, c.Throttle.Interval, c.Throttle.Acceleration, c.Throttle.Deceleration)
	case SendReliable:
		dst = put16(dst, uint16(len(c.Data)))
	case SendUnreliable, SendUnsequenced:
		dst = put16(dst, c.Order, uint16(len(c.Data)))
	case SendFragment, SendUnreliableFragment:
		f := &c.Fragment
		dst = put32(put16(dst, c.Order, uint16(len(c.Data))), f.Count, f.Index, f.Total, f.Offset)
	default:
		return dst
	}
	return append(dst, c.Data...)
}

// parse fills a zero Command from the start of b, which is not empty.
func (c *Command) parse(b []byte) (rest []byte, err error) {
	c.Kind, c.WantsAck = Kind(b[0]&kindMask), b[0]&flagWantsAck != 0
	if size := c.Kind.Size(); size == 0 {
		return nil, fmt.Errorf("%w: unknown %v", ErrMalformed, c.Kind)
	} else if len(b) < size {
		return nil, fmt.Errorf("%w: %v has %d of %d bytes", ErrMalformed, c.Kind, len(b), size)
	}
	r := fields(b[1:])
	c.Channel, c.Seq = r.u8(), r.u16()
	length := 0
	switch c.Kind {
	case Acknowledge:
		c.Seq, c.EchoedTime = r.u16(), r.u16()
	case Connect, VerifyConnect:
		c.Handshake = Handshake{r.u16(), r.u8(), r.u8(), r.u32(), r.u32(), r.u32(), 0}
		c.Bandwidth = Bandwidth{r.u32(), r.u32()}
		c.Throttle = Throttle{r.u32(), r.u32(), r.u32()}
		c.Handshake.ConnectID = r.u32()
		if c.Kind == Connect {
			c.UserData = r.u32()
		}
	case Disconnect:
		c.UserData = r.u32()
	case BandwidthLimit:
		c.Bandwidth = Bandwidth{r.u32(), r.u32()}
	case ThrottleConfigure:
		c.Throttle = Throttle{r.u32(), r.u32(), r.u32()}
	case SendReliable:
		length = int(r.u16())
	case SendUnreliable, SendUnsequenced:
		c.Order, length = r.u16(), int(r.u16())
	case SendFragment, SendUnreliableFragment:
		c.Order, length = r.u16(), int(r.u16())
		c.Fragment = Fragment{r.u32(), r.u32(), r.u32(), r.u32()}
		if !c.Fragment.holds(length) {
			return nil, fmt.Errorf("%w: %v of %d bytes does not fit %+v", ErrMalformed, c.Kind, length, c.Fragment)
		}
	}
	if len(r) < length {
		return nil, fmt.Errorf("%w: %v has %d of %d data bytes", ErrMalformed, c.Kind, len(r), length)
	}
	if length > 0 {
		c.Data = r[:length:length]
	}
	return r[length:], nil
}

func (f Fragment) holds(length int) bool {
	return length > 0 && f.Index < f.Count && f.Count <= f.Total && uint64(f.Offset)+uint64(length) <= uint64(f.Total)
}

// fields consumes big-endian integers from bytes whose length has been checked.
type fields []byte

func (f *fields) take(n int) []byte {
	head := (*f)[:n]
	*f = (*f)[n:]
	return head
}

func (f *fields) u8() uint8   { return f.take(1)[0] }
func (f *fields) u16() uint16 { return binary.BigEndian.Uint16(f.take(2)) }
func (f *fields) u32() uint32 { return binary.BigEndian.Uint32(f.take(4)) }

func put16(dst []byte, values ...uint16) []byte {
	for _, v := range values {
		dst = binary.BigEndian.AppendUint16(dst, v)
	}
	return dst
}

func put32(dst []byte, values ...uint32) []byte {
	for _, v := range values {
		dst = binary.BigEndian.AppendUint32(dst, v)
	}
	return dst
}
