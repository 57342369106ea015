package transport

// Corker is a Channel that can put several messages, of either lane, into one
// datagram. A Conn corks it while it sends what is ready at one time.
type Corker interface {
	// Cork lets the channel keep what it is sent, until each Cork has had its Uncork.
	Cork()
	Uncork()
}
