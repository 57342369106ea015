package child

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFloodOfOutputIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		w := (&outputLog{logger: slog.New(slog.NewTextHandler(&text, nil))}).writer()
		fmt.Fprint(w, strings.Repeat("again\r\n\n", maxLinesPerSecond+7))
		time.Sleep(time.Second)
		fmt.Fprint(w, "in two ")
		fmt.Fprint(w, "parts\n")
		got := text.String()
		if strings.Count(got, "line=again\n") != maxLinesPerSecond || !strings.Contains(got, "lines=7") || !strings.Contains(got, `"in two parts"`) {
			t.Errorf("the log ends in %s", got[len(got)-300:])
		}
	})
}
