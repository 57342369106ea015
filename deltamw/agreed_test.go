//go:build go1.25

package deltamw_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/zstd"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestCodecNamesWhatWasAgreedAndListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, err := netsim.NewPipe(transport.Limits{Reliable: 1200}, netsim.Config{})
		if err != nil {
			t.Fatal(err)
		}
		conn, _ := deltamw.Wrap(near, deltamw.Config{})
		defer conn.Close()
		if agreed, listed := conn.Codec(1); agreed != "" || listed != nil {
			t.Errorf("before the handshake: %q, %q", agreed, listed)
		}
		peer, _ := deltamw.Wrap(far, deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{2: {zstd.New(), codec.Raw()}}})
		defer peer.Close()
		if err := conn.Handshake(t.Context()); err != nil {
			t.Fatal(err)
		}
		usual := learned.New().Name()
		if agreed, listed := conn.Codec(1); agreed != usual || !slices.Equal(listed, []string{usual}) {
			t.Errorf("stream 1: %q, %q", agreed, listed)
		}
		if agreed, listed := conn.Codec(2); agreed != "raw" || !slices.Equal(listed, []string{"zstd", "raw"}) {
			t.Errorf("stream 2: %q, %q", agreed, listed)
		}
	})
}
