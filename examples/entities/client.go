package main

import (
	"context"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// scene is what one client shows.
type scene struct {
	players map[uint64]Player
	coins   map[uint64]Coin
}

// watch keeps a scene up to date until lastTick has arrived.
func watch(ctx context.Context, p *protocol, conn *deltamw.Conn, lastTick uint32) (scene, error) {
	shown, tracker := scene{map[uint64]Player{}, map[uint64]Coin{}}, schema.NewTracker(p.schema)
	for {
		msg, err := conn.Receive(ctx)
		if err != nil {
			return shown, err
		}
		changes, err := tracker.Update(msg.Bytes)
		if err != nil {
			return shown, err
		}
		for _, change := range changes {
			switch change.Type {
			case p.players.Type():
				err = apply(shown.players, p.players, change)
			case p.coins.Type():
				err = apply(shown.coins, p.coins, change)
			}
			if err != nil {
				return shown, err
			}
		}
		if msg.Tick == lastTick {
			return shown, nil
		}
	}
}

func apply[T any](shown map[uint64]T, binding *schema.Binding[T], change schema.Change) error {
	if change.Event == schema.Removed {
		delete(shown, change.ID)
		return nil
	}
	var entity T
	err := binding.Read(change.Entity, &entity)
	shown[change.ID] = entity
	return err
}
