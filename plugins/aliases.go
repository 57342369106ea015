package plugins

import (
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

type (
	// Encoder is [encoder.Encoder]: it turns a game's snapshots into fields and back.
	Encoder = encoder.Encoder
	// Description is [encoder.Description]: it identifies an Encoder.
	Description = encoder.Description

	// Host is [pluginhost.Host]: it runs one plugin for any number of connections.
	Host = pluginhost.Host
	// Options is [pluginhost.Options]: it tunes a Host.
	Options = pluginhost.Options
	// Stats is [pluginhost.Stats]: it counts what a Host has done.
	Stats = pluginhost.Stats
	// Conn is [pluginhost.Conn]: a connection with one stream that goes through a plugin.
	Conn = pluginhost.Conn
	// Connection is [pluginhost.Connection]: what a Link runs on.
	Connection = pluginhost.Connection
	// Link is [pluginhost.Link]: it carries one stream of one connection through a plugin.
	Link = pluginhost.Link
	// LinkStats is [pluginhost.LinkStats]: it counts what a Link has done.
	LinkStats = pluginhost.LinkStats
	// Room is [pluginhost.Room]: it publishes to many Links with one call to the plugin.
	Room = pluginhost.Room
)

// Reasons why a snapshot travels as it is. Package [pluginhost] explains each.
var (
	ErrDeclined    = pluginhost.ErrDeclined
	ErrWrongAnswer = pluginhost.ErrWrongAnswer
	ErrUnavailable = pluginhost.ErrUnavailable
	ErrMismatch    = pluginhost.ErrMismatch
	ErrNoGain      = pluginhost.ErrNoGain
)

// Embed is [pluginhost.Embed]: it runs an encoder inside this process. A game that
// calls that one instead, and does not import this package, links no gRPC.
func Embed(encoder Encoder, options Options) (*Host, error) {
	return pluginhost.Embed(encoder, options)
}
