package budget_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/crowdtest"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// film is a world at each tick.
type film struct {
	schema *schema.Schema
	worlds []schema.World
}

func demoFilm(players, ticks int) film {
	f := film{demoworld.Schema(), make([]schema.World, ticks)}
	game := demoworld.New(1, players)
	builder := schema.NewBuilder(f.schema)
	for i := range f.worlds {
		game.Step()
		game.AddTo(builder)
		check(builder.FinishWorld(&f.worlds[i]))
	}
	return f
}

func traceFilm(tb testing.TB, name string) film {
	converter, states, err := entitytrace.Convert(testkit.Must(trace.Load(testenv.Data(tb, "traces", name+".trace.zst"))))
	check(err)
	states = states[:min(len(states), 2000)]
	f := film{converter.Schema, make([]schema.World, len(states))}
	builder := schema.NewBuilder(f.schema)
	for i, state := range states {
		for e := range testkit.Must(f.schema.Read(state)).All() {
			builder.Copy(e)
		}
		check(builder.FinishWorld(&f.worlds[i]))
	}
	return f
}

func (f film) codecs() []codec.Codec {
	return []codec.Codec{fields.New(f.schema), fields.NewMask(f.schema), learned.New()}
}

// traffic is what a server handed to the transport in each tick, but for the first second.
type traffic struct {
	mean, p99 float64
	// deferring is the share of those ticks in which something was deferred.
	deferring float64
}

func (f film) play(tb testing.TB, c codec.Codec, network netsim.Config, bytes int) (result traffic) {
	const start = 30
	config, crowd := deltamw.Config{Codecs: []codec.Codec{c}}, crowdtest.New(tb)
	server := crowd.Add(config, config, network).Member
	b := budget.New(f.schema, bytes)
	crowd.Settle()
	var sizes []float64
	var view []byte
	for i := range f.worlds {
		before := server.Stats().SentBytes
		view = b.AppendView(view[:0], &f.worlds[i], &schema.Viewer{}, crowd.Tick, server.Progress(stream))
		crowd.Check(server.Publish(stream, crowd.Tick, view))
		crowd.Step()
		if i >= start {
			sizes = append(sizes, float64(server.Stats().SentBytes-before))
			result.mean += sizes[len(sizes)-1]
			result.deferring += float64(min(b.Deferred(), 1))
		}
	}
	slices.Sort(sizes)
	count := float64(len(sizes))
	return traffic{result.mean / count, sizes[len(sizes)*99/100], result.deferring / count}
}

// BenchmarkHold reports the bytes sent in a tick as multiples of the budget,
// which is a share of what the match needs without one. The loss is 5%.
func BenchmarkHold(b *testing.B) {
	for _, name := range []string{"demo", "tw-ddnet-crowd", "q3-ctf-ojfc09"} {
		b.Run(name, func(b *testing.B) {
			f := demoFilm(200, 900)
			if name != "demo" {
				f = traceFilm(b, name)
			}
			for _, c := range f.codecs() {
				for _, delay := range []int{1, 4} {
					network := crowdtest.Lag(delay)
					network.Loss = 0.05
					need := f.play(b, c, network, 0).mean
					for _, percent := range []int{25, 50, 90, 150} {
						b.Run(fmt.Sprintf("%s/lag=%d/%d%%", c.Name(), 2*delay+1, percent), func(b *testing.B) {
							bytes := int(need) * percent / 100
							var got traffic
							b.ResetTimer()
							for range b.N {
								got = f.play(b, c, network, bytes)
							}
							b.ReportMetric(0, "ns/op")
							b.ReportMetric(float64(bytes), "budget-B")
							b.ReportMetric(got.mean/float64(bytes), "mean")
							b.ReportMetric(got.p99/float64(bytes), "p99")
							b.ReportMetric(got.deferring, "deferring")
						})
					}
				}
			}
		})
	}
}

// BenchmarkView cuts one client's view of a match of 500 players, without a budget and with one.
func BenchmarkView(b *testing.B) {
	f, viewer := demoFilm(500, 100), &schema.Viewer{Client: 1}
	limited := budget.New(f.schema, 500)
	var view []byte
	for name, cut := range map[string]func(w *schema.World, tick uint32){
		"plain": func(w *schema.World, _ uint32) { view = w.AppendView(view[:0], viewer) },
		"budget": func(w *schema.World, tick uint32) {
			view = limited.AppendView(view[:0], w, viewer, tick, acked(tick, 3))
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			entities := 0
			b.ResetTimer()
			for tick := range uint32(b.N) {
				w := &f.worlds[tick%100]
				cut(w, tick)
				entities += len(w.Entities())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(entities), "ns/entity")
		})
	}
}
