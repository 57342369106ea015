package tunnel

import (
	"testing"
	"time"
)

func TestOnlyAGameThatSendsBurstsWaits(t *testing.T) {
	for _, burst := range []int{1, 3} {
		var g Gatherer
		for tick := range 50 {
			for i := range burst {
				_, wait := g.Add(time.Duration(tick)*20*time.Millisecond+time.Duration(i)*50*time.Microsecond, 100)
				if tick > 5 && wait != (i < burst-1) {
					t.Fatalf("message %d of a burst of %d: wait is %v", i+1, burst, wait)
				}
			}
		}
	}
}
