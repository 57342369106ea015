package terms

import (
	"fmt"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type named struct {
	codec.Codec
	name string
}

func (n named) Name() string { return n.name }

func list(names ...string) (codecs []codec.Codec) {
	for _, name := range names {
		codecs = append(codecs, named{codec.Raw(), name})
	}
	return codecs
}

func wishing(codecs ...codec.Codec) Wishes {
	limits := Limits{Snapshot: 1 << 20, Incoming: 1 << 20, Streams: 64, PendingRecords: 32, QueueBytes: 2 << 20, Memory: 32 << 20}
	return Wishes{Version: wire.Version, Limits: &limits, Codecs: codecs}
}

func negotiate(ours, theirs Wishes) (Terms, error) {
	offer := testkit.Must(wire.ParseOffer(testkit.Must(NewCatalog(theirs)).Offer()))
	return testkit.Must(NewCatalog(ours)).Negotiate(&offer)
}

func TestBothEndsArriveAtTheSameTerms(t *testing.T) {
	server, client := wishing(list("a", "b", "c")...), wishing(list("x", "c", "b")...)
	server.StreamCodecs = map[uint16][]codec.Codec{7: list("x")}
	server.Watched = true
	server.Limits.Streams = 5
	server.Limits.Incoming = 100
	client.ShortFrames = true
	client.Limits.PendingRecords = 6
	client.Limits.Memory = 7 << 20
	s, c := testkit.Must(negotiate(server, client)), testkit.Must(negotiate(client, server))

	for stream, want := range map[uint16]string{0: "bbcc", 7: "xxxx"} {
		var got string
		for _, f := range []*Format{s.Formats(stream).Out, c.Formats(stream).In, c.Formats(stream).Out, s.Formats(stream).In} {
			got += f.Codec.Name()
		}
		testkit.WantEqual(t, "the codecs down and up", got, want)
	}
	for _, end := range []Terms{s, c} {
		testkit.WantEqual(t, "version and limits", [4]int{end.Version, end.Streams, end.Records, end.Memory}, [4]int{2, 5, 6, 7 << 20})
	}
	testkit.WantEqual(t, "the peers' sizes", [2]int{s.PeerSnapshot, c.PeerSnapshot}, [2]int{1 << 20, 100})
	testkit.WantEqual(t, "keep-alives down and up",
		[4]bool{s.SendsKeepAlives, c.GetsKeepAlives, c.SendsKeepAlives, s.GetsKeepAlives}, [4]bool{true, true, false, false})
	testkit.WantEqual(t, "short frames", [2]bool{s.ShortFrames, c.ShortFrames}, [2]bool{true, false})
}

func TestVersion1HasNoneOfTheOptions(t *testing.T) {
	modern := wishing(learned.New())
	modern.Watched = true
	modern.ShortFrames = true
	old := modern
	old.Version = 1
	for _, got := range []Terms{testkit.Must(negotiate(modern, old)), testkit.Must(negotiate(old, modern))} {
		testkit.WantEqual(t, "version", got.Version, 1)
		testkit.WantEqual(t, "keep-alives and long frames", got.SendsKeepAlives && got.GetsKeepAlives && !got.ShortFrames, true)
	}
}

func TestACodecStreamsOnlyIfBothEndsHaveTheFormAndTheMemory(t *testing.T) {
	full, small := wishing(learned.New()), wishing(learned.New())
	small.Limits.Snapshot = 128 << 10
	small.Limits.Memory = 3 * small.Limits.Snapshot
	for name, c := range map[string]struct {
		peer Wishes
		want bool
	}{"equal": {full, true}, "no form": {wishing(list("learned")...), false}, "little memory": {small, false}} {
		testkit.WantEqual(t, name+", at this end", testkit.Must(negotiate(full, c.peer)).Usual.Out.Streamer != nil, c.want)
		testkit.WantEqual(t, name+", at the peer", testkit.Must(negotiate(c.peer, full)).Usual.In.Streamer != nil, c.want)
	}
}

func TestEndsThatShareNothingAreToldWhatEachHas(t *testing.T) {
	ours := wishing(list("a")...)
	ours.StreamCodecs = map[uint16][]codec.Codec{7: list("b")}
	_, err := negotiate(ours, wishing(list("a")...))
	testkit.WantError(t, err, report.ErrIncompatible, "stream 7", `["b"]`, `["a"]`)
	_, err = testkit.Must(NewCatalog(ours)).Negotiate(&wire.Offer{MinVersion: 3, Version: 4})
	testkit.WantError(t, err, report.ErrIncompatible, "1 to 2", "3 to 4")
}

func TestAnOfferHasABound(t *testing.T) {
	wishes := wishing(list("a")...)
	wishes.StreamCodecs = map[uint16][]codec.Codec{}
	for stream := range uint16(wire.MaxCodecs) {
		wishes.StreamCodecs[stream] = list(fmt.Sprint(stream))
	}
	_, err := NewCatalog(wishes)
	testkit.WantError(t, err, report.ErrConfig, "more than 255")
}

func TestAnEmptyQueueTakesAnyMessage(t *testing.T) {
	got := [3]bool{FitsQueue(0, 1000, 10), FitsQueue(1, 9, 10+MessageCost), FitsQueue(2, 9, 10+MessageCost)}
	testkit.WantEqual(t, "fits", got, [3]bool{true, true, false})
}
