// Package columns aligns a table for a terminal. Unlike text/tabwriter, it sets some columns left and others right.
package columns

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Align returns a line for each row. The first columns, as many as labels, are
// aligned left, and the others right. A row may be shorter than the others, or empty.
func Align(rows [][]string, labels int) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			width := widths[i]
			if i < labels {
				width = -width
			}
			fmt.Fprintf(&line, "%*s  ", width, cell)
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}
