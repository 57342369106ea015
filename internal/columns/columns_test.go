package columns

import "testing"

func TestLabelsGoLeftAndFiguresRight(t *testing.T) {
	got := Align([][]string{{"trace", "codec", "time"}, {"é", "raw", "10 µs", "best"}, nil, {"total"}}, 2)
	want := "" +
		"trace  codec   time\n" +
		"é      raw    10 µs  best\n" +
		"\n" +
		"total\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
