// Package report writes the results of package compare as text and as a page.
package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/compare"
	"github.com/tickdelta/tickdelta/cmd/internal/units"
	"github.com/tickdelta/tickdelta/internal/columns"
)

var (
	wayColumns  = []string{"way", "IP bytes", "ratio", "back", "datagrams", "back", "sender CPU", "receiver CPU", "memory"}
	typeColumns = []string{"type", "messages", "bytes", "coded", "ratio"}
)

const legend = "IP bytes and datagrams are those of both directions, with the transport's headers and acks, and without loss.\n" +
	"The part that goes against the trace is under \"back\". CPU is for each message, and memory is what both ends of a connection hold."

// WriteText writes a table for each result, and ends with the advice.
func WriteText(w io.Writer, results []*compare.Result) error {
	var out strings.Builder
	for _, r := range results {
		fmt.Fprintf(&out, "%s: %s\n\n", r.Trace, subject(r))
		writeTable(&out, wayColumns, wayRows(r))
		for _, note := range notes(r) {
			fmt.Fprintf(&out, "  %s\n", note)
		}
		if len(r.Types) > 1 {
			out.WriteString("\n")
			writeTable(&out, typeColumns, typeRows(r))
		}
		out.WriteString("\n")
	}
	out.WriteString(legend + "\n")
	for _, r := range results {
		fmt.Fprintf(&out, "\n%s: %s\n", r.Trace, r.Advice.Text)
		for _, line := range r.Advice.Code {
			fmt.Fprintf(&out, "    %s\n", line)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func writeTable(out *strings.Builder, header []string, rows [][]string) {
	out.WriteString(columns.Align(append([][]string{header}, rows...), 1))
}

func subject(r *compare.Result) string {
	return fmt.Sprintf("%d messages, %s in %.1f s, on the %s lane of %s with a round trip of %g ms",
		r.Messages, units.Bytes(float64(r.Bytes)), r.Seconds, r.Lane, r.Transport, r.RoundTripMS)
}

func wayRows(r *compare.Result) (rows [][]string) {
	each := func(cpu time.Duration) string {
		return fmt.Sprintf("%.1f µs", cpu.Seconds()*1e6/float64(r.Messages))
	}
	for _, o := range r.Ways {
		rows = append(rows, []string{
			o.Name, fmt.Sprint(o.Bytes), fmt.Sprintf("%.3f", o.Ratio), fmt.Sprint(o.Back.Bytes), fmt.Sprint(o.Datagrams), fmt.Sprint(o.Back.Datagrams),
			each(o.SenderCPU), each(o.ReceiverCPU), fmt.Sprintf("%d kB", o.Memory/1000),
		})
	}
	return rows
}

func typeRows(r *compare.Result) (rows [][]string) {
	for _, t := range r.Types {
		share := "-"
		if t.Bytes > 0 {
			share = fmt.Sprintf("%.2f", float64(t.CodedBytes)/float64(t.Bytes))
		}
		rows = append(rows, []string{t.Name, strconv.Itoa(t.Messages), strconv.Itoa(t.Bytes), strconv.Itoa(t.CodedBytes), share})
	}
	return rows
}

func notes(r *compare.Result) (lines []string) {
	for _, o := range r.Ways {
		// Any stream skips a few while its first snapshot is under way.
		if 100*o.Skipped > r.Messages {
			lines = append(lines, fmt.Sprintf("%s: %d of the messages gave way to newer ones", o.Name, o.Skipped))
		}
	}
	return append(lines, r.Failures...)
}
