package report

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
)

// result has ten seconds of traffic, with the given bytes now and with tickdelta.
func result(down, downWith, up, upWith int64) *analyze.Result {
	direction := func(now, with int64) *analyze.Direction {
		row := analyze.Row{
			Kind: 1, Name: "0401...", Messages: 10, MessageBytes: now,
			Now: analyze.Volume{Bytes: now}, With: map[string]analyze.Volume{"learned": {Bytes: with}},
		}
		return &analyze.Direction{Total: row, Rows: []analyze.Row{row}, Series: analyze.Series{Now: []int64{now, 0}, With: []int64{0, with}}}
	}
	return &analyze.Result{
		Game:  &analyze.Game{Protocol: "UDP", Players: 2, Seconds: 10, PlayerSeconds: 20, StepSeconds: 5},
		Plans: []string{"learned"}, Down: direction(down, downWith), Up: direction(up, upWith),
		ServerCommand: "bridge server ...", ClientCommand: "bridge client ...",
	}
}

func both(t *testing.T, name string, r *analyze.Result) (text, page string) {
	t.Helper()
	var a, b strings.Builder
	if err := WriteText(&a, name, r); err != nil {
		t.Fatal(err)
	}
	if err := WriteHTML(&b, name, r); err != nil {
		t.Fatal(err)
	}
	return a.String(), b.String()
}

func TestTheVerdictCountsBothDirections(t *testing.T) {
	for want, r := range map[string]*analyze.Result{
		"save 75% of what the server sends, and 60% of both": result(900, 225, 100, 175),
		"save 99% of what the server sends":                  result(100000, 1, 1, 1),
		"save 20% of what the server sends, but add 2%":      result(900, 720, 100, 300),
		"save 40% of both directions together, mostly":       result(100, 100, 900, 500),
		"hardly worth running here: it would save 5%":        result(900, 850, 100, 100),
		"would grow by 15%":                                  result(900, 950, 100, 200),
	} {
		if got := verdict(r); !strings.Contains(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestRatesAreInBitsForAllAndForEachPlayer(t *testing.T) {
	text, page := both(t, "a.pcap", result(1_250_000, 125_000, 25_000_000, 12_500_000))
	for _, want := range []string{"1000.0 kbit/s", "100.0 kbit/s", "500.0 kbit/s", "-90%", "20.00 Mbit/s"} {
		if !strings.Contains(text, want) || !strings.Contains(page, want) {
			t.Errorf("no %q in both forms:\n%s", want, text)
		}
	}
	if !strings.HasSuffix(text, "  bridge client ...\n") {
		t.Errorf("the report does not end with the commands:\n%s", text)
	}
	// All of the bytes fall into the first half, at twice the mean rate, which is the top of the scale.
	if want := `<polyline points="0.00,0.00 50.00,0.00 50.00,100.00 100.00,100.00"/>`; !strings.Contains(page, want) {
		t.Errorf("no %s in the page", want)
	}
}

func TestAnInstantOfNothingHasFiniteFigures(t *testing.T) {
	r := result(0, 0, 0, 100)
	r.Game.Seconds = 0
	r.Game.PlayerSeconds = 0
	if text, page := both(t, "a.pcap", r); regexp.MustCompile(`NaN|Inf|ZgotmplZ`).MatchString(text + page) {
		t.Error(text, page)
	}
}

func TestTextFromACaptureStaysText(t *testing.T) {
	const markup = `"></title><script>alert(1)</script><img src=x>`
	r := result(900, 225, 100, 175)
	r.Down.Rows[0].Name = markup
	r.Notes = []analyze.Note{{Text: markup + "\x1b[2J"}}
	text, page := both(t, markup+"\x1b]0;title\a\u202e", r)
	if strings.ContainsAny(text, "\x1b\a\u202e") || strings.Contains(page, "<script") || strings.Contains(page, "<img") {
		t.Errorf("%q\n%s", text, page)
	}
	if n := strings.Count(html.UnescapeString(page), markup); n != 4 {
		t.Errorf("the page shows the text %d times, want 4", n)
	}
}

func TestThePageLoadsNothing(t *testing.T) {
	_, page := both(t, "a.pcap", result(900, 225, 100, 175))
	if found := regexp.MustCompile(`(?i)src=|href=|url\(|@import|<script`).FindString(page); found != "" {
		t.Errorf("the page has %q", found)
	}
}
