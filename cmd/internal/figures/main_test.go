package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

const twoTraces = `
{"trace":"a","ways":[{"name":"none","ip_bytes":1000},{"name":"deflate stream","ip_bytes":500},{"name":"zstd stream","ip_bytes":200},{"name":"Send","ip_bytes":100}]}
{"trace":"b","ways":[{"name":"none","ip_bytes":1000},{"name":"deflate stream","ip_bytes":200},{"name":"zstd stream","ip_bytes":900},{"name":"Send","ip_bytes":400}]}`

func TestTheTableHasTheMeanAndTheWorstAgainstTheBetterRival(t *testing.T) {
	chartFile := filepath.Join(t.TempDir(), "chart.svg")
	var out strings.Builder
	testkit.NoError(t, run([]string{chartFile, "Small <events>", "Send", testkit.File(t, "reports.json", twoTraces)}, &out))
	if want := "| Small <events> | 2 | 0.20 | 0.40, `b` | 1.00 | 2.00, `b` |\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got\n%swant the last row\n%s", out.String(), want)
	}
	var drawn struct {
		Texts []string `xml:"text"`
	}
	testkit.NoError(t, xml.Unmarshal(testkit.Must(os.ReadFile(chartFile)), &drawn))
	if got, want := strings.Join(drawn.Texts[1:], "|"), "Small <events>|no compression|1.00|deflate or zstd|0.20|tickdelta|0.20"; got != want {
		t.Errorf("the chart says %q, want %q", got, want)
	}
}

func TestAWayThatWasNotPlayedIsAnError(t *testing.T) {
	if _, err := summarise("Events", "Post", []byte(twoTraces)); err == nil || !strings.Contains(err.Error(), `a was not played through ["Post"]`) {
		t.Errorf("got %v", err)
	}
}
