// Package bench measures codecs alone, with no protocol or network around them.
package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Result is one codec on one trace. Sizes and times are means per frame.
type Result struct {
	Trace        string  `json:"trace"`
	Codec        string  `json:"codec"`
	Lag          int     `json:"lag"`
	Frames       int     `json:"frames"`
	Mismatches   int     `json:"mismatches"`
	RawBytes     float64 `json:"raw_bytes"`
	PayloadBytes float64 `json:"payload_bytes"`
	EncodeNS     float64 `json:"encode_ns"`
	DecodeNS     float64 `json:"decode_ns"`
	// NativeBytes is what the game's own netcode takes, where that is known.
	NativeBytes float64 `json:"native_bytes,omitempty"`
	// FirstMismatch says which frame failed first, and how.
	FirstMismatch string `json:"first_mismatch,omitempty"`
	// RoomResult is nil until [Result.AddRoom].
	*RoomResult
	*PluginResult
}

// PluginResult is what a plugin made of a trace.
type PluginResult struct {
	// PluginFrames went through the plugin, and the others as they are.
	PluginFrames int `json:"plugin_frames"`
	// SplitNS and JoinNS are the mean time that passes in a call, at the sender and at the receiver.
	SplitNS float64 `json:"split_ns"`
	JoinNS  float64 `json:"join_ns"`
	// FirstFallback says which frame first went without the plugin, and why.
	FirstFallback string `json:"first_fallback,omitempty"`
}

// Measure codes state i against state i-lag, and the first ones against
// nothing. A first pass checks each state through a decoder that has only its
// own states and memos. The times are the best of further passes over the whole
// sequence, and are left at zero after a mismatch.
func Measure(ctx context.Context, c codec.Codec, states [][]byte, lag, passes int) (Result, error) {
	if len(states) == 0 || lag < 1 || passes < 1 {
		return Result{}, errors.New("a benchmark needs a state, a lag and a pass")
	}
	r := run{codec: c, states: states, lag: min(lag, len(states))}
	result, err := r.verify()
	result.Lag = lag
	if err != nil || result.Mismatches > 0 {
		return result, err
	}
	encode := time.Duration(math.MaxInt64)
	decode := time.Duration(math.MaxInt64)
	for range passes {
		encodePass, encodeErr := Time(r.encodeAll)
		decodePass, decodeErr := Time(r.decodeAll)
		if err := errors.Join(encodeErr, decodeErr, ctx.Err()); err != nil {
			return result, err
		}
		encode = min(encode, encodePass)
		decode = min(decode, decodePass)
	}
	result.EncodeNS = r.mean(int64(encode))
	result.DecodeNS = r.mean(int64(decode))
	return result, nil
}

// Time returns the CPU time that the calling goroutine spends in work, so that
// other load on the machine does not count. Where the system has no clock for a
// thread, it returns the time that passed.
func Time(work func() error) (time.Duration, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := threadClock()
	err := work()
	return threadClock() - start, err
}

type run struct {
	codec    codec.Codec
	states   [][]byte
	lag      int
	payloads [][]byte
	// out and spare are buffers that later passes reuse.
	out   []byte
	spare [][]byte
}

func (r *run) mean(total int64) float64 {
	return math.Round(100*float64(total)/float64(len(r.states))) / 100
}

func (r *run) verify() (Result, error) {
	result := Result{Codec: r.codec.Name(), Frames: len(r.states)}
	sender, receiver := make([]codec.Baseline, r.lag), make([]codec.Baseline, r.lag)
	defer releaseAll(sender)
	defer releaseAll(receiver)
	var rawBytes, payloadBytes int64
	for i, target := range r.states {
		slot := i % r.lag
		payload, sent, err := r.codec.Encode(nil, sender[slot], target)
		if err != nil {
			return result, fmt.Errorf("encoding frame %d: %w", i, err)
		}
		state, received, err := r.codec.Decode(nil, receiver[slot], payload, len(target))
		if err == nil && !bytes.Equal(state, target) {
			err = errors.New("the decoded bytes differ")
		}
		if err != nil {
			result.Mismatches++
			if result.Mismatches == 1 {
				result.FirstMismatch = fmt.Sprintf("frame %d: %v", i, err)
			}
		}
		replace(&sender[slot], target, sent)
		replace(&receiver[slot], state, received)
		r.payloads = append(r.payloads, payload)
		rawBytes += int64(len(target))
		payloadBytes += int64(len(payload))
	}
	result.RawBytes = r.mean(rawBytes)
	result.PayloadBytes = r.mean(payloadBytes)
	return result, nil
}

func (r *run) encodeAll() error {
	held := make([]codec.Baseline, r.lag)
	defer releaseAll(held)
	for i, target := range r.states {
		base := &held[i%r.lag]
		payload, memo, err := r.codec.Encode(r.out[:0], *base, target)
		if err != nil {
			return fmt.Errorf("encoding frame %d again: %w", i, err)
		}
		r.out = payload
		replace(base, target, memo)
	}
	return nil
}

func (r *run) decodeAll() error {
	held := make([]codec.Baseline, r.lag)
	defer releaseAll(held)
	if r.spare == nil {
		r.spare = make([][]byte, r.lag+1)
	}
	for i, payload := range r.payloads {
		base, buffer := &held[i%r.lag], &r.spare[i%len(r.spare)]
		state, memo, err := r.codec.Decode((*buffer)[:0], *base, payload, len(r.states[i]))
		if err != nil {
			return fmt.Errorf("decoding frame %d again: %w", i, err)
		}
		*buffer = state
		replace(base, state, memo)
	}
	return nil
}

func replace(base *codec.Baseline, state []byte, memo codec.Memo) {
	base.Release()
	*base = codec.Baseline{State: state, Memo: memo}
}

func releaseAll(held []codec.Baseline) {
	for _, base := range held {
		base.Release()
	}
}
