package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/internal/columns"
)

const (
	nativeRow = "game's own"
	noValue   = "-"
)

// Group is the results of one trace.
type Group []Result

func (g Group) find(name string) Result {
	if i := slices.IndexFunc(g, func(r Result) bool { return r.Codec == name }); i >= 0 {
		return g[i]
	}
	return Result{}
}

// WriteTable writes a line for each result and, for several traces, each
// codec's geometric means.
func WriteTable(w io.Writer, groups []Group) error {
	t := table{labels: 2}
	t.add("trace", "codec", "frames", "raw B", "payload B", "vs zstd", "encode µs", "decode µs", "mismatches")
	for _, g := range groups {
		yardstick := g.find(Yardstick).PayloadBytes
		for _, r := range g {
			t.add(r.Trace, r.Codec, strconv.Itoa(r.Frames), size(r.RawBytes), size(r.PayloadBytes),
				ratio(r.PayloadBytes, yardstick), micros(r.EncodeNS), micros(r.DecodeNS), strconv.Itoa(r.Mismatches))
		}
		if len(g) > 0 && g[0].NativeBytes > 0 {
			r := g[0]
			t.add(r.Trace, nativeRow, strconv.Itoa(r.Frames), size(r.RawBytes), size(r.NativeBytes),
				ratio(r.NativeBytes, yardstick), noValue, noValue, noValue)
		}
	}
	text := t.plain()
	if len(groups) > 1 {
		text += "\nGeometric means\n" + summary(groups).plain()
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteMarkdown writes the tables of docs/reference/benchmarks.md: the means, then sizes
// and encoding times with a row for each trace.
func WriteMarkdown(w io.Writer, groups []Group) error {
	names := slices.DeleteFunc(codecsIn(groups), func(name string) bool { return name == "raw" })
	sizes, times := table{labels: 1}, table{labels: 1}
	sizes.add(slices.Concat([]string{"trace", "raw"}, names, []string{nativeRow})...)
	times.add(slices.Concat([]string{"trace"}, names)...)
	for _, g := range groups {
		if len(g) == 0 {
			continue
		}
		sizeRow, timeRow := []string{g[0].Trace, size(g[0].RawBytes)}, []string{g[0].Trace}
		for _, name := range names {
			sizeCell, timeCell := noValue, noValue
			if r := g.find(name); r.Frames > 0 {
				sizeCell = size(r.PayloadBytes)
				timeCell = micros(r.EncodeNS) + " / " + micros(r.DecodeNS)
			}
			sizeRow = append(sizeRow, sizeCell)
			timeRow = append(timeRow, timeCell)
		}
		native := noValue
		if g[0].NativeBytes > 0 {
			native = size(g[0].NativeBytes)
		}
		sizes.add(append(sizeRow, native)...)
		times.add(timeRow...)
	}
	_, err := fmt.Fprintf(w, "Geometric means over the traces:\n\n%s\nPayload bytes per frame:\n\n%s\nMicroseconds per frame, to encode / to decode:\n\n%s",
		summary(groups).markdown(), sizes.markdown(), times.markdown())
	return err
}

func codecsIn(groups []Group) []string {
	return slices.DeleteFunc(Codecs(), func(name string) bool {
		return !slices.ContainsFunc(groups, func(g Group) bool { return g.find(name).Frames > 0 })
	})
}

// summary compares each codec only on the traces where both sides have a figure.
func summary(groups []Group) table {
	t := table{labels: 1}
	t.add("codec", "traces", "size vs raw", "size vs zstd", "worst vs zstd", "encode vs zstd", "size vs game's own")
	for _, name := range codecsIn(groups) {
		var traces int
		var toRaw, toZstd, encode, toNative ratios
		for _, g := range groups {
			r := g.find(name)
			yardstick := g.find(Yardstick)
			if r.Frames == 0 {
				continue
			}
			traces++
			toRaw.add(r.PayloadBytes, r.RawBytes)
			toZstd.add(r.PayloadBytes, yardstick.PayloadBytes)
			encode.add(r.EncodeNS, yardstick.EncodeNS)
			toNative.add(r.PayloadBytes, r.NativeBytes)
		}
		native := toNative.mean()
		if len(toNative) > 0 && len(toNative) < traces {
			native += fmt.Sprintf(" (of %d)", len(toNative))
		}
		t.add(name, strconv.Itoa(traces), toRaw.mean(), toZstd.mean(), toZstd.worst(), encode.mean(), native)
	}
	return t
}

type ratios []float64

func (r *ratios) add(value, base float64) {
	if value > 0 && base > 0 {
		*r = append(*r, value/base)
	}
}

func (r ratios) mean() string {
	if len(r) == 0 {
		return noValue
	}
	var logs float64
	for _, value := range r {
		logs += math.Log(value)
	}
	return ratio(math.Exp(logs/float64(len(r))), 1)
}

func (r ratios) worst() string {
	if len(r) == 0 {
		return noValue
	}
	return ratio(slices.Max(r), 1)
}

func size(bytes float64) string { return fmt.Sprintf("%.1f", bytes) }

func micros(ns float64) string {
	if ns == 0 {
		return noValue
	}
	return fmt.Sprintf("%.1f", ns/1000)
}

func ratio(value, base float64) string {
	if base == 0 {
		return noValue
	}
	return fmt.Sprintf("%.3f", value/base)
}

// table has a header row. Its first columns are labels, aligned left, and the
// others are numbers, aligned right.
type table struct {
	labels int
	rows   [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t table) plain() string { return columns.Align(t.rows, t.labels) }

func (t table) markdown() string {
	var text strings.Builder
	for i, row := range t.rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString("|" + strings.Repeat("---|", t.labels) + strings.Repeat("--:|", len(row)-t.labels) + "\n")
		}
	}
	return text.String()
}
