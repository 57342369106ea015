package vcdiff

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const (
	openHeader = "\xd6\xc3\xc4S\x00"
	openSource = alphabet + "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ+/"
)

var openTarget = "x" + openSource + "new!" + openSource[:48]

// These are the two windows that open-vcdiff's encoder writes for openTarget in chunks of 70 bytes.
var openWindows = map[string][2]string{
	"interleaved":          {"014000104600000b000278734000066e65772161", "014000082f00000300132f01"},
	"checksum":             {"054000154600060401888fb8af29786e657721610273400600", "0540000d2f000002018adbc8a019132f01"},
	"interleaved checksum": {"054000154600000b00888fb8af290278734000066e65772161", "0540000d2f000003008adbc8a019132f01"},
}

func openDelta(windows ...string) []byte {
	return append([]byte(openHeader), testkit.Must(hex.DecodeString(strings.Join(windows, "")))...)
}

func TestWhatOpenVCDIFFWrites(t *testing.T) {
	for form, windows := range openWindows {
		delta := openDelta(windows[:]...)
		got, err := Decode([]byte("dst"), []byte(openSource), delta, len(openTarget))
		if err != nil || string(got) != "dst"+openTarget {
			t.Errorf("%s: %q, %v", form, got, err)
		}
		_, err = Decode(nil, []byte(strings.ToUpper(openSource)), delta, len(openTarget))
		if errors.Is(err, codec.ErrMalformed) != strings.Contains(form, "checksum") {
			t.Errorf("%s with the wrong source: %v", form, err)
		}
		for n := range delta {
			betweenWindows := n == len(openHeader) || n == len(openDelta(windows[0]))
			_, err := Decode(nil, []byte(openSource), delta[:n], len(openTarget))
			if errors.Is(err, codec.ErrMalformed) == betweenWindows {
				t.Errorf("%s, first %d of %d bytes: %v", form, n, len(delta), err)
			}
		}
	}
}

func TestOpenVCDIFFWindows(t *testing.T) {
	for name, c := range map[string]struct{ windows, want string }{
		"none":          {"", ""},
		"run":           {win("\x00", 5, "", "\x00\x05z", ""), "zzzzz"},
		"add then copy": {win(whole, 7, "", "\xa712\x01", ""), "12bcdef"},
		"copy then add": {win(whole, 5, "", "\xf7\x01!", ""), "bcde!"},
		"same":          {win(whole, 8, "", "\x14\x07\x74\x07", ""), "hijkhijk"},
		"of both forms": {win("\x00", 1, "", "\x02a", "") + win("\x00", 1, "b", "\x02", "") + win(whole, 4, "", "\x14", "\x02"), "abcdef"},
	} {
		got, err := Decode([]byte("dst"), []byte(alphabet), []byte(openHeader+c.windows), len(c.want))
		if err != nil || string(got) != "dst"+c.want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestChecksumFromZeroFollowsItsDefinition(t *testing.T) {
	for _, target := range [][]byte{nil, {0}, make([]byte, 65521), noise(1, 200_000), append(bytes.Repeat([]byte{255}, 256), 240)} {
		var first, second uint32
		for _, b := range target {
			first = (first + uint32(b)) % 65521
			second = (second + first) % 65521
		}
		if sum := (checksum{present: true, fromZero: true, value: second<<16 | first}); !sum.matches(target) {
			t.Errorf("%d bytes do not match %#x", len(target), sum.value)
		}
	}
}

func FuzzOpenVCDIFF(f *testing.F) {
	for _, windows := range openWindows {
		f.Add(openDelta(windows[:]...))
	}
	f.Fuzz(func(t *testing.T, delta []byte) {
		const limit = 1000
		got, err := Decode(nil, []byte(openSource), delta, limit)
		named := errors.Is(err, codec.ErrMalformed) || errors.Is(err, codec.ErrTooLarge)
		if len(got) > limit || err != nil && (!named || got != nil) {
			t.Errorf("%d bytes, %v", len(got), err)
		}
	})
}
