package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's layout, in pixels.
const (
	width       = 720
	margin      = 16
	headHeight  = 40
	groupHeight = 92
	barHeight   = 16
	barStep     = 20
	labelWidth  = 130
	// fullBar is the length that stands for no compression.
	fullBar = 500
)

// chart draws, for each summary, the mean IP bytes of the three choices.
func chart(all []summary) string {
	var svg strings.Builder
	height := headHeight + groupHeight*len(all)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`+"\n", width, height)
	fmt.Fprintf(&svg, `<rect width="%d" height="%d" fill="white"/>`+"\n", width, height)
	fmt.Fprintf(&svg, `<text x="%d" y="24" font-size="15">IP bytes in both directions, as a share of no compression (geometric means)</text>`+"\n", margin)
	for i, s := range all {
		top := headHeight + groupHeight*i
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", margin, top+14, html.EscapeString(strings.ReplaceAll(s.title, "`", "")))
		bar(&svg, top+barStep, "no compression", "#b8bec6", 1)
		bar(&svg, top+2*barStep, "deflate or zstd", "#7d8793", s.ofPlain.mean()/s.ofBest.mean())
		bar(&svg, top+3*barStep, "tickdelta", "#1769d1", s.ofPlain.mean())
	}
	svg.WriteString("</svg>\n")
	return svg.String()
}

func bar(svg *strings.Builder, top int, label, colour string, share float64) {
	const left = margin + labelWidth
	baseline := top + barHeight - 3
	fmt.Fprintf(svg, `<text x="%d" y="%d">%s</text>`, margin, baseline, label)
	fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, left, top, share*fullBar, barHeight, colour)
	fmt.Fprintf(svg, `<text x="%.1f" y="%d">%.2f</text>`+"\n", left+share*fullBar+6, baseline, share)
}
