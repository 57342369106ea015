package main

import (
	"context"
	"errors"
	"net"

	"github.com/tickdelta/tickdelta/transport"
)

// listeners joins several into one, so that a session can leave on one transport and come back on another.
type listeners struct {
	all      []transport.Listener
	arrivals chan transport.Channel
	closed   context.Context
	stop     context.CancelFunc
}

func join(all ...transport.Listener) *listeners {
	l := &listeners{all: all, arrivals: make(chan transport.Channel)}
	l.closed, l.stop = context.WithCancel(context.Background())
	for _, listener := range all {
		go l.drain(listener)
	}
	return l
}

func (l *listeners) drain(listener transport.Listener) {
	for channel, err := listener.Accept(l.closed); err == nil; channel, err = listener.Accept(l.closed) {
		select {
		case l.arrivals <- channel:
		case <-l.closed.Done():
			channel.Close()
		}
	}
}

func (l *listeners) Accept(ctx context.Context) (transport.Channel, error) {
	select {
	case channel := <-l.arrivals:
		return channel, nil
	case <-l.closed.Done():
		return nil, transport.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *listeners) Addr() net.Addr { return l.all[0].Addr() }

func (l *listeners) Close() error {
	l.stop()
	var errs []error
	for _, listener := range l.all {
		errs = append(errs, listener.Close())
	}
	return errors.Join(errs...)
}
