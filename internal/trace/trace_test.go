package trace

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var sample = []Frame{
	{Time: 0, Data: []byte("door=shut")},
	{Time: 33 * time.Millisecond},
	{Time: 66 * time.Millisecond, Data: []byte("door=open")},
}

func encoded(tb testing.TB, compress bool, frames []Frame) []byte {
	var file bytes.Buffer
	writer := NewWriter(&file, compress)
	for _, frame := range frames {
		testkit.NoError(tb, writer.Add(frame))
	}
	testkit.NoError(tb, writer.Close())
	return file.Bytes()
}

func TestWriteThenLoad(t *testing.T) {
	frames := append(slices.Clone(sample), Frame{Time: time.Hour, Data: bytes.Repeat([]byte("abc"), readStep)})
	for _, name := range []string{"v1.2.trace", "v1.2.trace.zst", "v1.2.TRACE.ZST"} {
		path := testkit.File(t, name, encoded(t, name != "v1.2.trace", frames))
		got, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if got.Name != "v1.2" || !reflect.DeepEqual(got.Frames, frames) {
			t.Errorf("%s came back as %q with %d frames", name, got.Name, len(got.Frames))
		}
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	boundaries := map[int]int{8: 0, 25: 1, 33: 2}
	plain := encoded(t, false, sample)
	for n := 1; n < len(plain); n++ {
		frames, err := Read(bytes.NewReader(plain[:n]))
		if want, ok := boundaries[n]; ok {
			if err != nil || len(frames) != want {
				t.Errorf("%d bytes: %d frames, %v", n, len(frames), err)
			}
		} else if !errors.Is(err, ErrTruncated) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	packed := encoded(t, true, sample)
	for n := len(zstdMagic) + 1; n < len(packed); n++ {
		if _, err := Read(bytes.NewReader(packed[:n])); !errors.Is(err, ErrTruncated) {
			t.Errorf("%d of %d packed bytes: %v", n, len(packed), err)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	damaged := encoded(t, true, sample)
	damaged[len(damaged)-1] ^= 1
	for name, c := range map[string]struct {
		file string
		want error
	}{
		"empty":        {"", ErrNotTrace},
		"other format": {"GIF89a..", ErrNotTrace},
		"no frames":    {magic, ErrEmpty},
		"huge frame":   {magic + "\x00\x00\x00\x00\xff\xff\xff\xff", ErrTooLarge},
		"bad checksum": {string(damaged), ErrCorrupt},
	} {
		path := filepath.Join(t.TempDir(), "bad.trace")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestClaimedLengthIsNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(strings.NewReader(magic + "\x00\x00\x00\x00\x00\x00\x00\x04abc"))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTruncated) || used > 2<<20 {
		t.Errorf("allocated %d bytes, error %v", used, err)
	}
}

func TestEmptyFramesCountTowardsTheLimit(t *testing.T) {
	packed := encoded(t, true, make([]Frame, 1000))
	if _, err := read(bytes.NewReader(packed), 999*frameOverhead); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
}

func TestMetaInEachEncoding(t *testing.T) {
	const text = `{"frames": 20.0, "native": {"lag3": 30}, "types": {"7": {"name": "door", "fields": [{"name": "angle", "kind": "float"}]}}}`
	wide := strings.Join(strings.Split(text, ""), "\x00")
	want := Meta{Frames: 20, Native: map[string]float64{"lag3": 30}, Types: map[uint16]Type{7: {"door", []Field{{"angle", "float"}}}}}
	for _, file := range []string{text, "\xef\xbb\xbf" + text, "\xff\xfe" + wide + "\x00", "\xfe\xff\x00" + wide} {
		if got, err := loadMeta(testkit.File(t, "match.json", file)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", file[:4], got, err)
		}
	}
	if _, err := parseMeta([]byte("{\n\"frames\": \"3\"}")); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), `line 2: unexpected string for "frames"`) {
		t.Error(err)
	}
	if _, err := parseMeta([]byte("{\n\"frames\": 3,\n}")); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "line 3") {
		t.Error(err)
	}
}

func TestNativeBytesNeedTheWholeRecording(t *testing.T) {
	tr := Trace{Frames: sample, Meta: Meta{Frames: 3, Native: map[string]float64{"lag3": 30}}}
	if got, ok := tr.NativeBytes(3); !ok || got != 10 {
		t.Errorf("got %v, %v", got, ok)
	}
	if _, ok := tr.NativeBytes(2); ok {
		t.Error("a size for a lag that was not measured")
	}
	tr.Frames = sample[:2]
	if _, ok := tr.NativeBytes(3); ok {
		t.Error("a size for a part of the recording")
	}
}

func TestLoadRecording(t *testing.T) {
	tr, err := Load(testenv.Data(t, "traces", "tw-ddnet-solo.trace.zst"))
	if err != nil {
		t.Fatal(err)
	}
	if len(tr.States()) != 599 || tr.Meta.Frames != 599 || len(tr.Meta.Types) == 0 {
		t.Errorf("%d frames, %+v", len(tr.Frames), tr.Meta)
	}
}

func TestFramesBeforeACutAreYielded(t *testing.T) {
	plain := encoded(t, false, sample)
	var errs []error
	for _, err := range Frames(bytes.NewReader(plain[:len(plain)-1])) {
		errs = append(errs, err)
	}
	last := len(sample) - 1
	if len(errs) != len(sample) || errors.Join(errs[:last]...) != nil || !errors.Is(errs[last], ErrTruncated) {
		t.Error(errs)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encoded(f, false, sample))
	f.Add(encoded(f, true, sample))
	f.Fuzz(func(t *testing.T, file []byte) {
		frames, err := read(bytes.NewReader(file), 1<<20)
		if err == nil && bytes.HasPrefix(file, []byte(magic)) && !bytes.Equal(encoded(t, false, frames), file) {
			t.Error("the frames do not write back as the file")
		}
	})
}

func FuzzMeta(f *testing.F) {
	f.Add([]byte(`{"types": {"1": {"fields": [{"kind": "int"}]}}}`))
	f.Add([]byte("\xff\xfe{\x00}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := parseMeta(text); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Errorf("unnamed error: %v", err)
		}
	})
}
