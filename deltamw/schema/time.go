package schema

import (
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

var units = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// unixEpoch is 1970 in seconds since the zero time.Time. Counting from there
// makes zero bytes the zero Time, as they are the default of every other kind.
const unixEpoch = 62_135_596_800

// timeLanes returns the units within the second, and then the seconds. One lane
// of nanoseconds would hold only 584 years, and not the zero Time.
func timeLanes(unit time.Duration) []layout.Lane {
	fraction := layout.NewLane(layout.Signed, 64).Within(0, int64(time.Second/unit)-1)
	seconds := layout.NewLane(layout.Signed, 64)
	seconds.Offset = int(fraction.Width)
	return []layout.Lane{fraction, seconds}
}

// durationLane bounds lane to the counts of unit that a time.Duration holds.
func durationLane(lane layout.Lane, unit time.Duration) layout.Lane {
	if most := int64(math.MaxInt64 / unit); uint64(most) < lane.Mask()>>1 {
		return lane.Within(-most, most)
	}
	return lane
}

func (f *field) storeTime(dst []byte, v time.Time) {
	f.Value[0].Store(dst, uint64(time.Duration(v.Nanosecond())/f.unit))
	f.Value[1].Store(dst, uint64(v.Unix()+unixEpoch))
}

func (f *field) loadTime(src []byte) time.Time {
	nanoseconds := int64(f.Value[0].Load(src)) * int64(f.unit)
	return time.Unix(int64(f.Value[1].Load(src))-unixEpoch, nanoseconds).UTC()
}
