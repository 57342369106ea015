// Package plugins gives the field codec to a game with a wire format of its own.
//
// An [Encoder] splits the game's snapshots into entities and fields, and joins
// them back. [Serve] makes it a program, which [Start] runs under a [Host].
// Compression stays in the host.
//
// This package has what needs gRPC, and aliases for the rest. Package
// [encoder] defines an encoder, and package [pluginhost] has the Host with its
// methods. A game that embeds its encoder imports only those two, and links no gRPC.
// docs/guides/plugins.md is the guide.
package plugins
