// Package units writes quantities for people to read.
package units

import "fmt"

// Bytes gives a size to three digits, in B, kB, MB or GB.
func Bytes[N int64 | uint64 | float64](size N) string {
	// From here on, three digits would round up to 1e+03.
	const most = 999.5
	amount := float64(size)
	for _, unit := range []string{"B", "kB", "MB"} {
		if amount < most {
			return fmt.Sprintf("%.3g %s", amount, unit)
		}
		amount /= 1000
	}
	if amount < most {
		return fmt.Sprintf("%.3g GB", amount)
	}
	return fmt.Sprintf("%.0f GB", amount)
}
