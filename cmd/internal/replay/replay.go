// Package replay sends snapshots through the whole stack, over real sockets on
// loopback with a bad network between them, and checks each one that arrives.
package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/plugins"
)

const (
	// patience bounds the wait for the handshake, and for the last snapshot. It
	// exceeds the protocol's 10 s of silence, whose error says more.
	patience = 20 * time.Second

	worldStream deltamw.StreamID = 1
)

// Result is the outcome of a replay. Bytes are totals, towards the receiver.
type Result struct {
	Published  int `json:"published"`
	Installed  int `json:"installed"`
	Mismatches int `json:"mismatches"`
	// Converged says that the last snapshot arrived.
	Converged bool   `json:"converged"`
	Fulls     uint64 `json:"fulls"`
	Resyncs   uint64 `json:"resyncs"`
	Retries   uint64 `json:"retries"`
	RawBytes  uint64 `json:"raw_bytes"`
	// MessageBytes is all that deltamw handed to the channel.
	MessageBytes uint64 `json:"message_bytes"`
	// WireBytes is all that the transport sent, with the headers of IP and UDP or TCP.
	WireBytes uint64 `json:"wire_bytes"`
	// The ages say how long ago the receiver's newest state was published,
	// sampled at each tick. The halves of the run show whether a backlog grows.
	AgeP50MS           float64 `json:"age_p50_ms"`
	AgeP99MS           float64 `json:"age_p99_ms"`
	AgeP99FirstHalfMS  float64 `json:"age_p99_first_half_ms"`
	AgeP99SecondHalfMS float64 `json:"age_p99_second_half_ms"`
	// PluginFrames counts the installed snapshots that went through the plugins, if there are any.
	PluginFrames *uint64 `json:"plugin_frames,omitempty"`
	// FirstMismatch says which frame failed first, and how.
	FirstMismatch string `json:"first_mismatch,omitempty"`
}

// Options says what to send, and over what.
type Options struct {
	Network Network
	Codec   codec.Codec
	Steps   []Step
	// SenderPlugin and ReceiverPlugin, if set, carry the stream in place of Codec.
	SenderPlugin, ReceiverPlugin *plugins.Host
	// Progress, if set, gets the counts so far after each step, without the ages.
	Progress func(Result)
}

// Run publishes the steps in real time and waits for the last to arrive. It
// returns nil only if that happened with no mismatch. With an error, the result
// holds what was measured until then.
func Run(ctx context.Context, o Options) (Result, error) {
	if err := o.Network.Check(); err != nil {
		return Result{}, err
	}
	if len(o.Steps) == 0 {
		return Result{}, errors.New("nothing to publish")
	}
	book := newLedger(o.Steps)
	codecs := []codec.Codec{o.Codec}
	l, err := o.Network.connect(ctx,
		setup{deltamw.Config{Codecs: codecs}, o.SenderPlugin},
		setup{deltamw.Config{Codecs: codecs, Install: book.install}, o.ReceiverPlugin})
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", o.Network.Transport, err)
	}
	defer l.close()

	r := run{link: l, book: book}
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { stop(r.receive(ctx, l.receiver, "receiver")) })
	// Nothing comes this way, but the end of the connection does.
	watching.Go(func() { stop(r.receive(ctx, l.sender, "sender")) })
	err = r.publish(ctx, o.Steps, o.Progress)
	if err == nil {
		err = r.awaitLast(ctx)
	}
	stop(nil)
	watching.Wait()

	result := r.counts()
	book.rankAges(&result)
	if result.Mismatches > 0 {
		err = errors.Join(fmt.Errorf("%d mismatches, first at %s", result.Mismatches, result.FirstMismatch), err)
	}
	return result, err
}

type run struct {
	link *link
	book *ledger
}

func (r run) publish(ctx context.Context, steps []Step, progress func(Result)) error {
	start := time.Now()
	for i, step := range steps {
		select {
		case <-time.After(time.Until(start.Add(step.At))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		r.book.publish(time.Now())
		if err := r.link.sender.Publish(worldStream, uint32(i), step.State); err != nil {
			return fmt.Errorf("publishing frame %d: %w", i, err)
		}
		if progress != nil {
			progress(r.counts())
		}
	}
	return nil
}

func (r run) receive(ctx context.Context, end conn, name string) error {
	for {
		msg, err := end.Receive(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		r.book.receive(msg, time.Now())
	}
}

func (r run) awaitLast(ctx context.Context) error {
	select {
	case <-r.book.converged:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return fmt.Errorf("the last snapshot did not arrive within %v", patience)
	}
}

func (r run) counts() Result {
	sent := r.link.sender.Stats()
	result := Result{
		Fulls: sent.Fulls.Total(), Resyncs: sent.Resyncs.Total(), Retries: sent.Retries,
		MessageBytes: sent.SentBytes, WireBytes: r.link.wireBytes(),
	}
	r.book.count(&result)
	if receiver, ok := r.link.receiver.(*plugins.Conn); ok {
		// Config.Install does not see a plugin's stream.
		s := receiver.Link().Stats()
		result.Installed = int(s.ReceivedSplit + s.ReceivedWhole)
		result.PluginFrames = &s.ReceivedSplit
	}
	return result
}
