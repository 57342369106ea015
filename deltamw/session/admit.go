package session

import (
	"context"
	"errors"

	"github.com/tickdelta/tickdelta/transport"
)

// admission is a channel whose client has proved itself. Without a seat it has not.
type admission struct {
	seat  *seat
	link  *link
	isNew bool
}

// admit answers a channel's greeting, and waits for the client's next packet. Only
// that gives it a seat, since a client may greet on several channels and use one.
func (l *Listener) admit(channel transport.Channel) admission {
	ctx, cancel := context.WithTimeout(l.open, greetingTimeout)
	defer cancel()
	hello, message, err := awaitGreeting(ctx, channel)
	if err != nil {
		l.strangers.Add(1)
		return admission{}
	}
	offered, offerErr := newToken()
	spare, spareErr := newToken()
	if offerErr != nil || spareErr != nil {
		return admission{}
	}

	reply := l.answer(hello, offered)
	link := newLink(channel, hello.tag)
	link.greeting = message
	link.answer = reply.bytes()
	link.tell(greetingLane(channel), link.answer)
	if reply.kind != kindWelcome {
		return admission{}
	}
	if err := link.awaitPacket(ctx); err != nil {
		return admission{}
	}
	if hello.token != (token{}) {
		return admission{seat: l.roster.confirm(reply.token, spare), link: link}
	}
	return admission{seat: l.roster.add(reply.token, spare), link: link, isNew: true}
}

// answer may use up fresh, a token that nobody has.
func (l *Listener) answer(hello greeting, fresh token) answer {
	if hello.version != version {
		l.strangers.Add(1)
		return answer{tag: hello.tag, kind: kindVersion}
	}
	if hello.token != (token{}) {
		next, known := l.roster.offer(hello.token, fresh)
		if !known {
			l.refused.Add(1)
			return answer{tag: hello.tag, kind: kindRefused}
		}
		return answer{tag: hello.tag, kind: kindWelcome, token: next}
	}
	if l.roster.size() >= l.config.MaxSessions {
		l.full.Add(1)
		return answer{tag: hello.tag, kind: kindFull}
	}
	return answer{tag: hello.tag, kind: kindWelcome, token: fresh}
}

func awaitGreeting(ctx context.Context, channel transport.Channel) (greeting, []byte, error) {
	for {
		message, lane, err := channel.Receive(ctx, nil)
		if err != nil {
			return greeting{}, nil, err
		}
		if hello, ok := parseGreeting(message); ok {
			return hello, message, nil
		}
		// A datagram may be damaged, or left over from an earlier channel.
		if lane == transport.Reliable {
			return greeting{}, nil, errors.New("the first message is no greeting")
		}
	}
}

// awaitPacket waits for the first message that is for the Conn, and keeps it.
func (l *link) awaitPacket(ctx context.Context) error {
	for {
		message, lane, err := l.Channel.Receive(ctx, nil)
		if err != nil {
			return err
		}
		if handled := l.handle(message); !handled {
			l.early = message
			l.earlyLane = lane
			return nil
		}
	}
}
