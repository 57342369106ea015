package webtransport

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestAPinnedCertificateIsAlwaysOneThatBrowsersTake(t *testing.T) {
	const day = 24 * time.Hour
	var pinned Pinned
	type promise struct {
		made          time.Time
		current, next *tls.Certificate
	}
	var promises []promise
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, days := range []int{0, 6, 1, 3, 3, 3, 13, 1, 14, 200, 6, 1} {
		now = now.AddDate(0, 0, days)
		current, next, err := pinned.at(now)
		testkit.NoError(t, err)
		from, to := current.Leaf.NotBefore, current.Leaf.NotAfter
		if to.Sub(from) > 14*day || now.Sub(from) < day || to.Sub(now) < day {
			t.Errorf("on %v it is valid from %v to %v", now, from, to)
		}
		for _, p := range promises {
			if now.Sub(p.made) <= 7*day && current != p.current && current != p.next {
				t.Errorf("the hashes of %v fail on %v", p.made, now)
			}
		}
		promises = append(promises, promise{now, current, next})
	}
}
