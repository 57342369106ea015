package report

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// lasting keeps a capture of one instant from having an infinite rate.
func lasting(seconds float64) float64 {
	if seconds <= 0 {
		return 1
	}
	return seconds
}

func saving(now, with int64) float64 {
	if now == 0 {
		return 0
	}
	return 1 - float64(with)/float64(now)
}

// percent never rounds a share up to the whole.
func percent(share float64) string {
	if share < 1 {
		share = min(share, 0.99)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func change(now, with int64) string {
	switch saved := saving(now, with); {
	case now == 0 && with > 0:
		return "new"
	case math.Abs(saved) < 0.005:
		return "0%"
	case saved > 0:
		return "-" + percent(saved)
	case saved > -9:
		return "+" + percent(-saved)
	}
	return fmt.Sprintf("%.0fx", float64(with)/float64(now))
}

// unit is one of bandwidth, with its bytes a second.
type unit struct {
	name     string
	bytes    float64
	decimals int
}

func unitFor(bytesPerSecond float64) unit {
	for _, u := range []unit{{"Gbit/s", 1e9 / 8, 2}, {"Mbit/s", 1e6 / 8, 2}} {
		if bytesPerSecond >= 10*u.bytes {
			return u
		}
	}
	return unit{"kbit/s", 1e3 / 8, 1}
}

func (u unit) cell(bytesPerSecond float64) string {
	n, least := bytesPerSecond/u.bytes, math.Pow10(-u.decimals)
	if n > 0 && n < least/2 {
		return fmt.Sprintf("<%.*f", u.decimals, least)
	}
	return fmt.Sprintf("%.*f", u.decimals, n)
}

func rate(bytesPerSecond float64) string {
	return unitFor(bytesPerSecond).rate(bytesPerSecond)
}

func (u unit) rate(bytesPerSecond float64) string { return u.cell(bytesPerSecond) + " " + u.name }

func clock(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < 2*time.Minute:
		return strconv.FormatFloat(math.Round(10*seconds)/10, 'f', -1, 64) + " s"
	case d < 2*time.Hour:
		return strconv.FormatFloat(math.Round(10*d.Minutes())/10, 'f', -1, 64) + " min"
	default:
		return strconv.FormatFloat(math.Round(10*d.Hours())/10, 'f', -1, 64) + " h"
	}
}
