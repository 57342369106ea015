// Package stream is the streaming form of the learned codec. Both ends keep the
// latest messages and one model. A message is a series of copies from that
// history, in which a byte may change, with literal bytes between them.
// docs/codecs/learned-stream-format.md specifies the bytes.
package stream
