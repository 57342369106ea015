package main

import (
	"errors"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Point is a place on the map.
type Point struct{ X, Y float32 }

// Player is an entity. Others see where it is, but not its gold.
type Player struct {
	Name string
	At   Point  `delta:",min=-500,max=500,step=0.01"`
	Gold uint16 `delta:",visible=owner"`
}

// Coin is an entity that the first player to reach it takes.
type Coin struct {
	At Point `delta:",min=-500,max=500,step=0.5"`
}

const worldStream = 1

// protocol is what the server and the client have in common.
type protocol struct {
	schema  *schema.Schema
	players *schema.Binding[Player]
	coins   *schema.Binding[Coin]
	config  deltamw.Config
}

func newProtocol() (*protocol, error) {
	s, err := schema.FromStructs(Player{}, Coin{})
	if err != nil {
		return nil, err
	}
	players, playerErr := schema.Bind[Player](s)
	coins, coinErr := schema.Bind[Coin](s)
	config := deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{worldStream: {fields.New(s)}}}
	return &protocol{s, players, coins, config}, errors.Join(playerErr, coinErr)
}
