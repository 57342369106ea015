package main

import (
	"context"
	"errors"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
)

var ammoField = gameSchema.Types()[0].FieldIndex("Ammo")

// report is what a client saw last, and what it paid for a tick on average.
type report struct {
	entities, ammoShown, bytesPerTick int
	score                             string
}

// play knows nothing of rooms, sight or budgets. It gets complete states.
func play(ctx context.Context, address string, views int) (r report, err error) {
	channel, err := kcp.Dial(ctx, address, kcp.Config{})
	if err != nil {
		return r, err
	}
	conn, err := deltamw.Wrap(channel, config)
	if err != nil {
		return r, errors.Join(err, channel.Close())
	}
	defer conn.Close()
	for drawn := 0; drawn < views || r.score == ""; {
		message, err := conn.Receive(ctx)
		if err != nil {
			return r, err
		}
		switch message.Stream {
		case scoreStream:
			r.score = string(message.Bytes)
		case viewStream:
			drawn++
			if err := r.draw(message.Bytes); err != nil {
				return r, err
			}
		}
	}
	stats := conn.Stats()
	r.bytesPerTick = int(2 * stats.ReceivedBytes / stats.Installed) // A tick has two snapshots.
	return r, nil
}

func (r *report) draw(view []byte) error {
	snapshot, err := gameSchema.Read(view)
	if err != nil {
		return err
	}
	r.entities, r.ammoShown = 0, 0
	for e := range snapshot.All() {
		r.entities++
		if !e.Field(ammoField).Hidden() {
			r.ammoShown++
		}
	}
	return nil
}
