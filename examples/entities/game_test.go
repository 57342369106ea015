package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestEachClientSeesItsSurroundingsAndOnlyItsOwnGold(t *testing.T) {
	const want = `Ada sees 2 coins and:
  {Name:Ada At:{X:-13.28 Y:0} Gold:13}
  {Name:Bo At:{X:8.85 Y:0} Gold:0}
Bo sees 2 coins and:
  {Name:Ada At:{X:-13.28 Y:0} Gold:0}
  {Name:Bo At:{X:8.85 Y:0} Gold:9}
Cy sees 0 coins and:
  {Name:Cy At:{X:17.71 Y:90} Gold:0}
`
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(&out); err != nil || out.String() != want {
			t.Errorf("got %v and:\n%s", err, &out)
		}
	})
}
