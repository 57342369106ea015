package netconn

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tickdelta/tickdelta/internal/streamwire"
)

const (
	// plainBuffer holds any message of kcp-go's, and a TLS record.
	plainBuffer = 16 << 10
	// magicWait is how long a server waits for more after the mere beginning of
	// the magic. That is a hello that was cut up, or an old client's unlucky bytes.
	magicWait = 250 * time.Millisecond
)

var magic = []byte(streamwire.Magic)

func (c *conn) greetServer() {
	var id streamwire.ID
	if _, err := rand.Read(id[:]); err != nil {
		c.out.finish(err)
		c.endReading(err)
		c.decide(false)
		return
	}
	c.out.upgrade(streamwire.NewEncoder(id), streamwire.AppendHello(nil, id), true)
	c.decide(true)
	c.reader.Go(func() { c.endReading(c.readServer(id)) })
}

// readServer passes on plain bytes up to the mark, and frames after it.
func (c *conn) readServer(id streamwire.ID) error {
	scanner := streamwire.NewScanner(id)
	buffer := make([]byte, plainBuffer)
	for {
		n, err := c.in.Read(buffer)
		rest, found := scanner.Scan(buffer[:n], c.putPlain)
		if found {
			return c.readAnswer(c.after(rest), id)
		}
		if err != nil {
			scanner.Flush(c.putPlain)
			return err
		}
	}
}

func (c *conn) readAnswer(stream io.Reader, id streamwire.ID) error {
	var codecs [1]byte
	if _, err := io.ReadFull(stream, codecs[:]); err != nil {
		return err
	}
	c.out.setPeer(streamwire.Codecs(codecs[0]))
	return c.readFrames(stream, id.Mark())
}

// readClient finds out what the client is. It goes on reading only one that says hello.
func (c *conn) readClient() {
	if secure, ok := c.Conn.(handshaker); ok {
		// Reading and writing fail in the same way.
		_ = secure.Handshake()
		c.out.handshakeDone()
	}
	first, isHello := c.readMagic()
	if !isHello {
		return
	}
	stream := c.after(first)
	hello := make([]byte, streamwire.HelloSize)
	if _, err := io.ReadFull(stream, hello); err != nil {
		c.decide(false)
		c.endReading(opError(c, "read", fmt.Errorf("the client's hello is cut short: %w", err)))
		return
	}
	id, codecs := streamwire.ParseHello(hello)
	c.received.packet(len(hello))
	c.out.setPeer(codecs)
	c.out.upgrade(streamwire.NewEncoder(id.Mark()), streamwire.AppendAnswer(nil, id), false)
	c.decide(true)
	c.endReading(c.readFrames(stream, id))
}

// readMagic returns the client's first bytes if they begin with the magic. If
// not, it gives them to the game, and leaves the further reading to it.
func (c *conn) readMagic() (first []byte, isHello bool) {
	buffer := make([]byte, plainBuffer)
	// The timer's function has the pieces until Stop has said otherwise.
	var pieces [][]byte
	decided := make(chan struct{})
	oldClient := func() {
		defer close(decided)
		c.decide(false)
		for _, piece := range pieces {
			c.putPlain(piece)
		}
	}
	var patience *time.Timer
	for {
		n, err := c.in.Read(buffer[len(first):])
		piece := buffer[len(first):][:n]
		first = buffer[:len(first)+n]
		switch {
		case patience != nil && !patience.Stop():
			<-decided
			c.putPlain(piece)
		case bytes.HasPrefix(first, magic):
			return first, true
		case err == nil && bytes.HasPrefix(magic, first):
			if n > 0 {
				pieces = append(pieces, piece)
			}
			patience = time.AfterFunc(magicWait, oldClient)
			continue
		default:
			pieces = append(pieces, piece)
			oldClient()
		}
		if err == nil {
			c.in.forwardDeadline()
			err = errReadDirectly
		}
		c.endReading(err)
		return nil, false
	}
}

func (c *conn) readFrames(stream io.Reader, seed streamwire.ID) error {
	decoder := streamwire.NewDecoder(stream, seed)
	for {
		frame, err := decoder.Next()
		if err != nil {
			return err
		}
		c.received.packet(frame.Size)
		if frame.Block == nil {
			c.side.deliver(frame.Packet)
			continue
		}
		c.received.block(frame.Block, frame.Size)
		for write := range entries(frame.Block) {
			c.in.put(write)
		}
	}
}

// after returns the stream that goes on from bytes which have been read already.
func (c *conn) after(read []byte) io.Reader {
	return io.MultiReader(bytes.NewReader(bytes.Clone(read)), c.in)
}

func (c *conn) putPlain(piece []byte) {
	c.received.plain(piece)
	c.in.put(piece)
}

func (c *conn) decide(upgraded bool) {
	c.upgraded = upgraded
	close(c.greeted)
}

func (c *conn) endReading(err error) {
	if errors.Is(err, ErrCorrupt) {
		err = opError(c, "read", err)
		c.out.finish(err)
		// The cause says more than a failure to close would.
		_ = c.Conn.Close()
	}
	c.in.end(err)
	c.side.end(err)
}
