package stream

import (
	_ "embed"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// primer is part of the format: the payloads of a short made-up sequence of
// counters, drifting numbers, text and noise, a line each.
//
//go:embed primer.hex
var primer string

// primedModel returns the model that every sequence starts with, which is what a blank model
// learns from the primer. A blank model would not do: on messages of which only a few bytes
// repeat, it would lose to the stored form, and a stored block teaches it nothing.
var primedModel = sync.OnceValue(func() *model {
	const longestBlock = 1 << 10
	d := newDecoder(new(model))
	var block codec.Block
	for _, line := range strings.Fields(primer) {
		payload, err := hex.DecodeString(line)
		if err == nil {
			err = d.Decode(&block, payload, longestBlock)
		}
		if err != nil {
			panic("learned: the built-in primer is damaged: " + err.Error())
		}
	}
	primed := d.model
	return &primed
})
