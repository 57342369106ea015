// Package plugins gives the field codec to a game with a wire format of its own.
//
// An [Encoder] splits the game's snapshots into entities and fields, and joins
// them back. [Serve] makes it a program, which [Start] runs under a [Host];
// [Embed] links it in instead. Compression stays in the host.
//
// A plugin cannot hurt the match. Publishing never waits for it, both ends check
// its answers, and whenever it is of no use, the snapshot travels as it is under
// the learned codec.
//
// [Host.Wrap] is to a plugin what [deltamw.Wrap] is to the core. A game that
// drives an Endpoint uses [Host.Configure] and a [Link]. A [Room] splits a
// snapshot once for many clients. docs/plugins.md is the guide.
package plugins
