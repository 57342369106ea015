package main

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

// BenchmarkConvert is what the plugin does for one snapshot at a sender: a split and a join.
func BenchmarkConvert(b *testing.B) {
	for _, name := range []string{"protobuf-q3-tdm", "protobuf-ddnet-crowd"} {
		b.Run(name, func(b *testing.B) {
			snapshots := plugintest.Load(b, testenv.Data(b, "traces", name+".trace.zst"))
			message := testkit.Must(loadMessage(testenv.Data(b, "traces", name+".proto"), "World", nil))
			converter := testkit.Must(convert.New(testkit.Must(pbfields.New(message))))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				result := converter.Convert([]convert.Item{{Input: snapshots[i%len(snapshots)]}}, math.MaxInt32)[0]
				if result.Declined != "" {
					b.Fatal(result.Declined)
				}
			}
		})
	}
}

// BenchmarkViews serves 100 clients a view each, at 20 Hz in real time, with the plugin
// as child processes and without any. One more host does the joining of all the clients.
func BenchmarkViews(b *testing.B) {
	for _, name := range []string{"protobuf-q3-tdm", "protobuf-ddnet-crowd"} {
		snapshots := plugintest.Load(b, testenv.Data(b, "traces", name+".trace.zst"))
		b.Run(name+"/none", func(b *testing.B) { serveViews(b, nil, nil, snapshots) })
		b.Run(name+"/plugin", func(b *testing.B) {
			plugin := program(b, "--proto", testenv.Data(b, "traces", name+".proto"), "--message", "World")
			server := testkit.Own(b, testkit.Must(plugins.Start(b.Context(), plugin, plugins.Options{})))
			clients := testkit.Own(b, testkit.Must(plugins.Start(b.Context(), plugin, plugins.Options{Deadline: time.Second})))
			serveViews(b, server, clients, snapshots)
		})
	}
}

func serveViews(b *testing.B, serverHost, clientHost *plugins.Host, snapshots [][]byte) {
	const clients = 100
	view := func(client int, tick uint32) []byte { return snapshots[(int(tick)+7*client)%len(snapshots)] }
	var pairs [clients]struct{ server, client linkedEnd }
	for i := range pairs {
		pairs[i].server = newLinkedEnd(serverHost)
		pairs[i].client = newLinkedEnd(clientHost)
		pairs[i].client.Connect()
	}
	ticker := time.NewTicker(time.Second / 20)
	defer ticker.Stop()
	var tick uint32
	for b.Loop() {
		tick++
		for i, p := range pairs {
			p.server.sendTo(b, p.client)
			if m, ok := p.client.link.Take(); ok && !bytes.Equal(m.Bytes, view(i, m.Tick)) {
				b.Fatalf("client %d got a wrong tick %d", i, m.Tick)
			}
			p.client.sendTo(b, p.server)
		}
		for i, p := range pairs {
			testkit.NoError(b, p.server.link.Publish(tick, view(i, tick)))
		}
		<-ticker.C
	}
	var split, whole, sent uint64
	for _, p := range pairs {
		stats := p.server.link.Stats()
		split += stats.SentSplit
		whole += stats.SentWhole
		sent += p.server.Stats().SentBytes
	}
	b.ReportMetric(100*float64(split)/float64(split+whole), "%fields")
	b.ReportMetric(float64(sent)/clients/float64(tick), "B/client/tick")
}

type linkedEnd struct {
	*deltamw.Endpoint
	link *plugins.Link
}

func newLinkedEnd(host *plugins.Host) linkedEnd {
	const stream = 1
	end := testkit.Must(deltamw.NewEndpoint(host.Configure(deltamw.Config{}, stream)))
	return linkedEnd{end, host.NewLink(end, stream, nil)}
}

func (e linkedEnd) sendTo(b *testing.B, peer linkedEnd) {
	for packet := range e.Outgoing(time.Now()) {
		testkit.NoError(b, peer.Handle(packet.Bytes, time.Now()))
	}
	for m := range peer.Incoming() {
		peer.link.Handle(m)
	}
}
