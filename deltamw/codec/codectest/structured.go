package codectest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// structured checks what can be checked with one schema: agreeing with itself,
// and with damaged copies of itself.
func (s suite) structured() error {
	local, ok := s.codec.(codec.Structured)
	if !ok {
		return nil
	}
	schema := slices.Clone(local.Schema())
	agreed, err := local.Agree(slices.Clone(schema))
	if err != nil {
		return fmt.Errorf("agreeing with its own schema: %w", err)
	}
	if !bytes.Equal(agreed.Schema(), schema) {
		return errors.New("agreeing with its own schema gave another one")
	}
	states := s.states(17, 10)
	for i, state := range states {
		if err := checkWhole(local, agreed, state); err != nil {
			return fmt.Errorf("state %d: %w", i, err)
		}
	}
	rng := rand.New(rand.NewPCG(17, 0))
	for n := range len(schema) + 200 {
		peer := damage(rng, schema)
		if n < len(schema) {
			peer = schema[:n:n]
		}
		if part, err := local.Agree(peer); err == nil {
			if err := checkPart(local, part, states[n%len(states)]); err != nil {
				return fmt.Errorf("with the peer's schema %x: %w", peer, err)
			}
		}
	}
	for range 200 {
		state := damage(rng, states[0])
		_, err := roundTrip(local, [][]byte{states[1], state}, 1)
		if err != nil && (local.Check(state) == nil || !errors.Is(err, errRefused)) {
			return fmt.Errorf("damaged state %x: %w", state, err)
		}
	}
	return nil
}

func checkWhole(local codec.Structured, agreed codec.Agreed, state []byte) error {
	if err := local.Check(state); err != nil {
		return err
	}
	narrow, err := agreed.Narrow([]byte(prefix), state)
	if err != nil || string(narrow) != prefix+string(state) {
		return errors.Join(errors.New("narrowing to the whole schema did not append the state"), err)
	}
	wide, err := agreed.Widen([]byte(prefix), state, len(state))
	if err != nil || string(wide) != prefix+string(state) {
		return errors.Join(errors.New("widening from the whole schema did not append the state"), err)
	}
	if _, err := agreed.Widen(nil, state, len(state)-1); len(state) > 0 && !errors.Is(err, codec.ErrTooLarge) {
		return errors.Join(errors.New("widening past the limit did not give ErrTooLarge"), err)
	}
	return nil
}

func checkPart(local codec.Structured, part codec.Agreed, state []byte) error {
	narrow, err := part.Narrow(nil, state)
	if err != nil {
		return err
	}
	if _, err := roundTrip(part, [][]byte{narrow}, 1); err != nil {
		return err
	}
	wide, err := part.Widen(nil, narrow, 1<<20)
	if err != nil {
		return err
	}
	return local.Check(wide)
}
