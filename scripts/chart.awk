# Draws the README's chart from the tables of docs/benchmarks.md: geometric
# means over the traces for which the game's own size is known.
BEGIN { FS = " *\\| *" }

/^Payload bytes per frame/ { table = "bytes" }
/^Microseconds per frame/ { table = "time" }
/^<!-- end codecs/ { table = "" }
table != "" && $2 == "trace" { for (i = 3; i < NF; i++) column[i] = $i; next }
table == "bytes" && NF > 2 && $(NF - 1) ~ /^[0-9]/ { counted[$2]; traces++ }
table != "" && $2 in counted { for (i = 3; i < NF; i++) logs[table, column[i]] += log($i + 0) }

function mean(what, name) { return exp(logs[what, name] / traces) }

function bar(x, y, value, most, class, format) {
	width = 210 * value / most
	printf "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"18\" rx=\"2\"/>", class, x, y, width
	printf "<text x=\"%.1f\" y=\"%d\">" format "</text>\n", x + width + 6, y + 14, value
}

END {
	rows = split("vcdiff|zstd|mask|game's own|learned|fields", names, "|")
	label["zstd"] = "zstd, baseline as dictionary"
	label["game's own"] = "the game's own netcode"
	label["learned"] = "learned (default, no schema)"
	label["fields"] = "fields (with a schema)"
	label["mask"] = "mask (with a schema)"
	label["vcdiff"] = "vcdiff"
	for (row = 1; row <= rows; row++) {
		if (mean("bytes", names[row]) > largest) largest = mean("bytes", names[row])
		if (mean("time", names[row]) > slowest) slowest = mean("time", names[row])
	}
	print "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 780 240\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">"
	print "<style>.best{fill:#0969da}.other{fill:#afb8c1}.head{font-weight:bold}.note{fill:#59636e;font-size:12px}</style>"
	print "<rect width=\"780\" height=\"240\" rx=\"6\" fill=\"#fff\"/>"
	print "<text class=\"head\" x=\"220\" y=\"26\">Bytes per snapshot</text><text class=\"head\" x=\"500\" y=\"26\">Microseconds to encode</text>"
	for (row = 1; row <= rows; row++) {
		name = names[row]
		y = 12 + 27 * row
		class = name == "learned" || name == "fields" ? "best" : "other"
		printf "<text x=\"210\" y=\"%d\" text-anchor=\"end\">%s</text>\n", y + 14, label[name]
		bar(220, y, mean("bytes", name), largest, class, "%.0f")
		if (name == "game's own") printf "<text class=\"note\" x=\"500\" y=\"%d\">not measured</text>\n", y + 14
		else bar(500, y, mean("time", name), slowest, class, "%.1f")
	}
	printf "<text class=\"note\" x=\"390\" y=\"222\" text-anchor=\"middle\">Geometric means over %d Quake 3 and DDNet matches, with acks three ticks late. A whole snapshot is %.0f bytes.</text>\n", traces, mean("bytes", "raw")
	print "</svg>"
}
