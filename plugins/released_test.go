package plugins_test

import (
	"context"
	"log/slog"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/transport"
)

// apidiff cannot follow an alias into another package, so api/v1.0.0.moved.txt exempts the
// aliased types from it. This file takes its place: it compiles only while those
// types have every method and field that was released.

type releasedEncoder interface {
	Describe() plugins.Description
	Split(*schema.Builder, []byte) error
	Join([]byte, schema.Snapshot) ([]byte, error)
}

type releasedConnection interface {
	deltamw.Member
	Publish(deltamw.StreamID, uint32, []byte) error
	Reset(deltamw.StreamID)
	Codec(deltamw.StreamID) (string, []string)
}

// Games both implement and call these two, so they may neither gain a method nor lose one.
var (
	_ plugins.Encoder    = releasedEncoder(nil)
	_ releasedEncoder    = plugins.Encoder(nil)
	_ plugins.Connection = releasedConnection(nil)
	_ releasedConnection = plugins.Connection(nil)
)

var _ interface {
	Close() error
	Codec() codec.Codec
	Configure(deltamw.Config, deltamw.StreamID) deltamw.Config
	Description() plugins.Description
	NewLink(plugins.Connection, deltamw.StreamID, func()) *plugins.Link
	NewRoom() *plugins.Room
	Pack(context.Context, []byte) ([]byte, error)
	Stats() plugins.Stats
	Unpack(context.Context, []byte) ([]byte, error)
	Wrap(transport.Channel, deltamw.Config, deltamw.StreamID) (*plugins.Conn, error)
} = (*plugins.Host)(nil)

var _ interface {
	releasedConnection
	Close() error
	Flush(context.Context) error
	Link() *plugins.Link
	Post(deltamw.StreamID, uint32, []byte) error
	Receive(context.Context) (deltamw.Message, error)
	Send(deltamw.StreamID, []byte) error
	SendContext(context.Context, deltamw.StreamID, []byte) error
} = &plugins.Conn{Conn: (*deltamw.Conn)(nil)}

var _ interface {
	Handle(deltamw.Message) bool
	Publish(uint32, []byte) error
	PublishWithHeader(uint32, []byte, int) error
	Reset()
	Settle(context.Context) error
	Stats() plugins.LinkStats
	Take() (deltamw.Message, bool)
} = (*plugins.Link)(nil)

var _ interface {
	Join(*plugins.Link) error
	Leave(*plugins.Link)
	Len() int
	Publish(uint32, []byte) error
} = (*plugins.Room)(nil)

// are compiles only if each field has exactly the type T.
func are[T any](...*T) {}

func _(d plugins.Description, o plugins.Options, s plugins.Stats, l plugins.LinkStats) {
	are[string](&d.Name, &d.Version)
	are[*schema.Schema](&d.Schema)
	are[*slog.Logger](&o.Logger)
	are[time.Duration](&o.Deadline, &o.HangTimeout, &o.StartTimeout, &o.MinBackoff, &o.MaxBackoff)
	are[int](&o.MaxReply)
	are[func(*schema.Schema) codec.Structured](&o.Codec)
	are[uint64](&s.Calls, &s.Late, &s.Split, &s.Joined, &s.Declined, &s.Overflows, &s.Failures, &s.Restarts)
	are[uint64](&l.SentSplit, &l.SentWhole, &l.ReceivedSplit, &l.ReceivedWhole, &l.Unjoined)
	are[error](&s.Err, &l.Err)
}

// These can be compared.
var (
	_ map[plugins.Description]bool
	_ map[plugins.Stats]bool
	_ map[plugins.LinkStats]bool
)
