package path

// Timer names something that a connection waits for.
type Timer uint8

// All the timers of a connection. docs/internals.md gives their durations.
const (
	// TimerHello repeats the hello until it is answered.
	TimerHello Timer = iota + 1
	// TimerSilence ends a connection whose peer is not heard.
	TimerSilence
	// TimerDoubt starts to ask whether a silent peer has restarted.
	TimerDoubt
	// TimerKeepAlive sends a sign of life when nothing else has left.
	TimerKeepAlive

	// TimerPace lets the next snapshot of a stream start.
	TimerPace
	// TimerRetry sends the newest state or input again, as it is not acked.
	TimerRetry
	// TimerProbe asks the peer what it holds.
	TimerProbe
	// TimerPendingAge gives up a baseline or a datagram that has waited too long.
	TimerPendingAge
	// TimerStall ends a connection whose peer is heard, but installs nothing.
	TimerStall
	// TimerResync carries out a resync, or a restart of the Every messages, at its pace.
	TimerResync
	// TimerMemory tries again to code what there was no room for.
	TimerMemory
	// TimerCloseStream repeats the notice that a stream has closed.
	TimerCloseStream
	// TimerWindow lets the next part of a transfer leave.
	TimerWindow
	// TimerPartLoss declares a part of a transfer lost.
	TimerPartLoss

	// TimerAck sends acks or a receipt alone, as no packet came for them to ride on.
	TimerAck
	// TimerParked gives up a delta whose baseline has not come.
	TimerParked
	// TimerBaseline frees a baseline that the sender has moved past.
	TimerBaseline
	// TimerReassembly gives up a snapshot whose other parts have not come.
	TimerReassembly
)
