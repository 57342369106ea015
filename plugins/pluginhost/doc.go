// Package pluginhost carries a game's snapshots through a field encoder.
//
// [Embed] links an encoder into the game, and needs no gRPC. Package plugins runs
// one as a child process instead, and has aliases for the types here.
//
// A plugin cannot hurt the match. No snapshot waits for it beyond a deadline, both
// ends check its answers, and whenever it is of no use, the snapshot travels as it
// is under the learned codec.
//
// [Host.Wrap] is to a plugin what [deltamw.Wrap] is to the core. A game that
// drives an Endpoint uses [Host.Configure] and a [Link]. A [Room] splits a
// snapshot once for many clients. docs/guides/plugins.md is the guide.
package pluginhost
