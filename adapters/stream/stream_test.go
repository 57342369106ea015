//go:build go1.25

package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

func ExampleWrap() {
	left, right := net.Pipe()
	a, b := stream.Wrap(left), stream.Wrap(right)
	defer a.Close()
	defer b.Close()

	_ = a.Send(transport.Reliable, []byte("hello"))
	msg, _, _ := b.Receive(context.Background(), nil)
	fmt.Println(string(msg))
	// Output: hello
}

func TestContractOverTCP(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{Reliable: true, Pair: func(t *testing.T) (a, b transport.Channel) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		return stream.Wrap(client), stream.Wrap(server)
	}})
}

func TestContractOverAPipe(t *testing.T) {
	transporttest.Run(t, transporttest.Adapter{Reliable: true, Pair: func(*testing.T) (a, b transport.Channel) {
		left, right := net.Pipe()
		return stream.Wrap(left), stream.Wrap(right)
	}})
}

func TestBytesOnTheWire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, right := net.Pipe()
		ch := stream.Wrap(left)
		_ = ch.Send(transport.Reliable, []byte("hi"))
		go ch.Close()
		if got, _ := io.ReadAll(right); string(got) != "\x00\x00\x00\x02hi\x00\x00\x00\x00" {
			t.Errorf("got %q", got)
		}
	})
}

func TestShortFramesOnTheWire(t *testing.T) {
	left, right := net.Pipe()
	ch := stream.Wrap(left)
	_ = ch.Send(transport.Reliable, []byte("hi"))
	ch.UseShortFrames()
	_ = ch.Send(transport.Reliable, []byte("ho"))
	ch.UseShortFrames()
	_ = ch.Send(transport.Reliable, []byte("!"))
	go ch.Close()
	if got, _ := io.ReadAll(right); string(got) != "\x00\x00\x00\x02hi\xfe\x00\x00\x01\x02ho\x01!\x00" {
		t.Errorf("got %q", got)
	}
}

func TestStrangePeersAreNamedAfterTheirGoodMessages(t *testing.T) {
	for tail, want := range map[string]error{
		"GET / HTTP/1.1\r\n":  stream.ErrFraming,
		"\x00\x20\x00\x01":    stream.ErrFraming,
		"\x00\x20\x00\x00abc": io.ErrUnexpectedEOF,
		"":                    transport.ErrClosed,
	} {
		left, right := net.Pipe()
		ch := stream.Wrap(left)
		_, _ = right.Write([]byte("\x00\x00\x00\x02ok" + tail))
		right.Close()
		if msg, _, err := ch.Receive(t.Context(), nil); string(msg) != "ok" {
			t.Errorf("%q: got %q, %v first", tail, msg, err)
		}
		if _, _, err := ch.Receive(t.Context(), nil); !errors.Is(err, want) || !errors.Is(err, transport.ErrClosed) {
			t.Errorf("%q: got %v, want %v", tail, err, want)
		}
		ch.Close()
	}
}

func TestStalledLinkQueuesFewSmallMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, _ := net.Pipe()
		ch := stream.Wrap(left)
		defer ch.Close()
		for range 60 {
			_ = ch.Send(transport.Reliable, []byte("state"))
			time.Sleep(16 * time.Millisecond)
		}
		if busy := ch.Stats().Busy; busy != 58 {
			t.Errorf("%d of 60 sends were busy, want all but one being written and one queued", busy)
		}
	})
}

type unwritable struct{ net.Conn }

func (unwritable) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestFailedWriteEndsTheChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, _ := net.Pipe()
		ch := stream.Wrap(unwritable{left})
		defer ch.Close()
		_ = ch.Send(transport.Reliable, []byte{1})
		if _, _, err := ch.Receive(t.Context(), nil); !errors.Is(err, io.ErrShortWrite) || !errors.Is(err, transport.ErrClosed) {
			t.Errorf("got %v, want the write's error", err)
		}
	})
}
