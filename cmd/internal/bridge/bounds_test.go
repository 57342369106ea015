package bridge

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFewAddressesCannotHoldThePlayersChannels(t *testing.T) {
	for _, players := range []int{1, 8, 16, 1024} {
		for _, perAddress := range []int{0, 2, 1000} {
			total, perHost := channelCaps(players, perAddress)
			if own := min(players, max(perAddress, defaultPerAddress)); total-4*perHost < 2*players || perHost < own {
				t.Errorf("%d players, %d of one address: %d channels, %d for one address", players, perAddress, total, perHost)
			}
		}
	}
}

func TestAGoodbyeLastsWhileASlowLinkMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const progress = 10 * time.Minute
		began := time.Now()
		ctx, cancel := whileShrinking(func() int64 { return 1<<20 - min(time.Since(began), progress).Milliseconds() })
		defer cancel()
		<-ctx.Done()
		if time.Since(began) != progress+goodbyeWait {
			t.Errorf("it lasted %v, with progress for %v", time.Since(began), progress)
		}
	})
}
