package vcdiff

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testenv"
)

const header = "\xd6\xc3\xc4\x00\x00"

func num(n int) string { return string(appendInt(nil, n)) }

// win spells a window. head is its indicator, with the segment if it has one.
func win(head string, size int, data, instructions, addresses string) string {
	body := num(size) + "\x00" + num(len(data)) + num(len(instructions)) + num(len(addresses)) + data + instructions + addresses
	return head + num(len(body)) + body
}

const (
	alphabet = "abcdefghijklmnopqrstuvwxyz"
	whole    = "\x01\x1a\x00"
)

// Opcodes are spelled as numbers from the RFC's table, so that these cases check ours.
func TestDecode(t *testing.T) {
	for name, c := range map[string]struct{ windows, want string }{
		"empty":                 {win("\x00", 0, "", "", ""), ""},
		"add":                   {win("\x00", 5, "hello", "\x03\x01\x03", ""), "hello"},
		"run":                   {win("\x00", 5, "zy", "\x00\x05\x00\x00", ""), "zzzzz"},
		"self":                  {win(whole, 4, "", "\x14", "\x02"), "cdef"},
		"here":                  {win(whole, 4, "", "\x24", "\x04"), "wxyz"},
		"each near slot":        {win(whole, 8, "", "\x13\x01\x13\x01\x13\x01\x13\x01\x33\x01\x43\x01\x53\x01\x63\x01", "\x00\x05\x0a\x0f\x01\x01\x01\x02"), "afkpbglr"},
		"near slot reused":      {win(whole, 3, "", "\x33\x01\x33\x01\x43\x01", "\x03\x01\x01"), "def"},
		"same":                  {win(whole, 8, "", "\x14\x74", "\x07\x07"), "hijkhijk"},
		"add then copy":         {win(whole, 7, "12", "\xa7", "\x01"), "12bcdef"},
		"add then same":         {win(whole, 6, "12", "\xec", "\x00"), "12abcd"},
		"copy then add":         {win(whole, 5, "!", "\xf7", "\x01"), "bcde!"},
		"overlap":               {win("\x00", 11, "abc", "\x04\x18", "\x00"), "abcabcabcab"},
		"source to target":      {win(whole, 7, "", "\x17", "\x18"), "yzyzyzy"},
		"part of source":        {win("\x01\x04\x0a", 4, "", "\x14", "\x00"), "klmn"},
		"earlier window":        {win("\x00", 6, "123456", "\x07", "") + win("\x02\x04\x01", 4, "", "\x14", "\x00"), "1234562345"},
		"caches are per window": {win(whole, 4, "", "\x14", "\x05") + win(whole, 4, "", "\x34", "\x01"), "fghibcde"},
	} {
		got, err := Decode([]byte("dst"), []byte(alphabet), []byte(header+c.windows), len(c.want))
		if err != nil || string(got) != "dst"+c.want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestEachPageOfTheSameCache(t *testing.T) {
	source := noise(1, 1000)
	delta := header + win("\x01"+num(1000)+"\x00", 24, "", "\x14\x14\x14\x94\x84\x74", num(777)+num(265)+num(521)+"\x09\x09\x09")
	want := bytes.Join([][]byte{source[777:781], source[265:269], source[521:525], source[521:525], source[265:269], source[777:781]}, nil)
	if got, err := Decode(nil, source, []byte(delta), 24); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%x, %v", got, err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		delta, cause string
		kind         error
	}{
		{"GIF89a", "not VCDIFF", codec.ErrMalformed},
		{"\xd6\xc3\xc4\x00\x01\x02", "-S none", errors.ErrUnsupported},
		{"\xd6\xc3\xc4\x00\x02", "custom code table", errors.ErrUnsupported},
		{"\xd6\xc3\xc4T\x00", "unknown version", codec.ErrMalformed},
		{"\xd6\xc3\xc4S\x02", "custom code table", errors.ErrUnsupported},
		{header + win("\x00", 1, "", "\x02a", ""), "data section ends", codec.ErrMalformed},
		{openHeader + win("\x00", 2, "", "\x03a", ""), "instruction section ends before the end of an ADD", codec.ErrMalformed},
		{openHeader + win(whole, 4, "", "\x14", ""), "instruction section ends before the end of an address", codec.ErrMalformed},
		{openHeader + win(whole, 4, "", "\x14\x1a", ""), "address 26", codec.ErrMalformed},
		{openHeader + win("\x00", 101, "", "\x00\x65z", ""), "limit of 100", codec.ErrTooLarge},
		{openHeader + "\x04\x0c\x01\x00\x00\x02\x00" + "\x90\x83\x84\x80\x61" + "\x02a", "the checksum overflows", codec.ErrMalformed},
		{header + win("\x03\x00\x00", 0, "", "", ""), "invalid indicator", codec.ErrMalformed},
		{header + win("\x01\x1a\x01", 0, "", "", ""), "the source has only 26", codec.ErrMalformed},
		{header + win("\x02\x01\x00", 0, "", "", ""), "the target so far has only 0", codec.ErrMalformed},
		{header + win(whole, 4, "", "\x14", "\x1a"), "address 26", codec.ErrMalformed},
		{header + win(whole, 4, "", "\x24", "\x1b"), "address -1", codec.ErrMalformed},
		{header + win(whole, 8, "", "\x14\x34", "\x05"+num(math.MaxInt)), "a COPY from address", codec.ErrMalformed},
		{header + win(whole, 4, "", "\x14", strings.Repeat("\xff", 11)), "overflows", codec.ErrMalformed},
		{header + win("\x00", 1, "ab", "\x03", ""), "more than the 1 bytes", codec.ErrMalformed},
		{header + win("\x00", 3, "ab", "\x03", ""), "2 bytes of the 3", codec.ErrMalformed},
		{header + win("\x00", 1, "ab", "\x02", ""), "left over", codec.ErrMalformed},
		{header + win("\x00", 0, "", "\x01", ""), "instruction section ends", codec.ErrMalformed},
		{header + "\x04\x0b\x01\x00\x01\x01\x00" + "\x00\x62\x00\x63" + "a\x02", "Adler-32", codec.ErrMalformed},
		{header + win("\x00", 101, "z", "\x00\x65", ""), "limit of 100", codec.ErrTooLarge},
		{header + strings.Repeat(win("\x00", 60, "z", "\x00\x3c", ""), 2), "window 1", codec.ErrTooLarge},
	} {
		got, err := Decode([]byte("dst"), []byte(alphabet), []byte(c.delta), 100)
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.cause) || string(got) != "dst" {
			t.Errorf("want %q: got %q, %v", c.cause, got, err)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	delta := Encode(nil, []byte(alphabet), []byte("12"+alphabet+"0000000"))
	for n := range delta {
		if _, err := Decode(nil, []byte(alphabet), delta[:n], 100); !errors.Is(err, codec.ErrMalformed) {
			t.Errorf("first %d of %d bytes: %v", n, len(delta), err)
		}
	}
}

func TestDeclaredLengthIsNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, idle := Decode(nil, nil, []byte(header+win("\x00", 1<<30, "a", "\x02", "")), math.MaxInt)
	_, run := Decode(nil, nil, []byte(header+win("\x00", 1<<30, "a", "\x00"+num(1<<30), "")), 1<<20)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || !errors.Is(idle, codec.ErrMalformed) || !errors.Is(run, codec.ErrTooLarge) {
		t.Errorf("allocated %d bytes: %v; %v", used, idle, run)
	}
}

// The vectors are those of github.com/ably/vcdiff-tests.
func TestVectors(t *testing.T) {
	vectors, cases := os.DirFS(testenv.Data(t, "vcdiff-vectors")), 0
	err := fs.WalkDir(vectors, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "delta.vcdiff" {
			return err
		}
		cases++
		folder := filepath.ToSlash(filepath.Dir(path))
		delta, deltaErr := fs.ReadFile(vectors, path)
		source, sourceErr := fs.ReadFile(vectors, folder+"/source")
		got, err := Decode(nil, source, delta, 1<<24)
		if strings.Contains(folder, "negative") {
			if !errors.Is(err, codec.ErrMalformed) {
				t.Errorf("%s: %v", folder, err)
			}
			return errors.Join(deltaErr, sourceErr)
		}
		want, targetErr := fs.ReadFile(vectors, folder+"/target")
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: %d bytes for %d, %v", folder, len(got), len(want), err)
		}
		return errors.Join(deltaErr, sourceErr, targetErr)
	})
	if err != nil || cases < 79 {
		t.Errorf("%d cases, %v", cases, err)
	}
}
