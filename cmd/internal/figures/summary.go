package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// report is what the figures need of one trace's output.
type report struct {
	Trace string `json:"trace"`
	Ways  []way  `json:"ways"`
}

type way struct {
	Name    string  `json:"name"`
	IPBytes float64 `json:"ip_bytes"`
}

// least returns the IP bytes of the smallest of the named ways.
func (r *report) least(names ...string) (float64, error) {
	least := math.Inf(1)
	for _, each := range r.Ways {
		if slices.Contains(names, each.Name) {
			least = min(least, each.IPBytes)
		}
	}
	if math.IsInf(least, 1) {
		return 0, fmt.Errorf("%s was not played through %q", r.Trace, names)
	}
	return least, nil
}

// ratios collects one ratio for each trace.
type ratios struct {
	count      int
	logs       float64
	worst      float64
	worstTrace string
}

func (r *ratios) add(trace string, ratio float64) {
	r.count++
	r.logs += math.Log(ratio)
	if ratio > r.worst {
		r.worst = ratio
		r.worstTrace = trace
	}
}

func (r *ratios) mean() float64 { return math.Exp(r.logs / float64(r.count)) }

// summary is one way of using tickdelta, against no compression and against the better of deflate and zstd.
type summary struct {
	title           string
	ofPlain, ofBest ratios
}

func summarise(title, wayName string, reports []byte) (summary, error) {
	s := summary{title: title}
	for decoder := json.NewDecoder(bytes.NewReader(reports)); decoder.More(); {
		var r report
		if err := decoder.Decode(&r); err != nil {
			return s, err
		}
		ours, noWay := r.least(wayName)
		plain, noPlain := r.least("none")
		best, noRival := r.least("deflate stream", "zstd stream", "deflate", "zstd")
		if err := errors.Join(noWay, noPlain, noRival); err != nil {
			return s, err
		}
		s.ofPlain.add(r.Trace, ours/plain)
		s.ofBest.add(r.Trace, ours/best)
	}
	if s.ofPlain.count == 0 {
		return s, errors.New("there is no trace")
	}
	return s, nil
}

func table(all []summary) string {
	var text strings.Builder
	text.WriteString("| Traffic | Traces | Of no compression | Worst | Of deflate or zstd | Worst |\n|---|--:|--:|---|--:|---|\n")
	for _, s := range all {
		fmt.Fprintf(&text, "| %s | %d | %.2f | %.2f, `%s` | %.2f | %.2f, `%s` |\n", s.title, s.ofPlain.count,
			s.ofPlain.mean(), s.ofPlain.worst, s.ofPlain.worstTrace, s.ofBest.mean(), s.ofBest.worst, s.ofBest.worstTrace)
	}
	return text.String()
}
