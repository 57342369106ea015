package units

import "testing"

func TestASizeHasThreeDigitsAndNoExponent(t *testing.T) {
	for size, want := range map[float64]string{
		0: "0 B", 12.34: "12.3 B", 999: "999 B", 999.6: "1 kB", 64_936: "64.9 kB", 999_999: "1 MB", 1_234_567: "1.23 MB", 5.5e9: "5.5 GB", 2.5e12: "2500 GB",
	} {
		if got := Bytes(size); got != want {
			t.Errorf("%v is %q, want %q", size, got, want)
		}
	}
}
