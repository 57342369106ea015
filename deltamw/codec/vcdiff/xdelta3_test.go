package vcdiff

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func xdelta3(t *testing.T, source, input []byte, flags string) []byte {
	t.Helper()
	program := testenv.Program(t, "xdelta3")
	dir := t.TempDir()
	for name, content := range map[string][]byte{"source": source, "input": input} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(testkit.Lifetime(t), program, strings.Fields(flags+" -D -R -c -s source input")...)
	cmd.Dir = dir
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("xdelta3 %s: %v: %s", flags, err, &complaint)
	}
	return out
}

func bothWays(t *testing.T, source, target []byte) {
	t.Helper()
	if !bytes.Equal(xdelta3(t, source, Encode(nil, source, target), "-d"), target) {
		t.Error("xdelta3 decoded our delta to other bytes")
	}
	// The first has xdelta3's application header and checksum, and short windows.
	for _, flags := range []string{"-e -S none -W 16384", "-e -S none -A= -n"} {
		if got, err := Decode(nil, source, xdelta3(t, source, target, flags), len(target)); err != nil || !bytes.Equal(got, target) {
			t.Errorf("xdelta3 %s: %d bytes for %d, %v", flags, len(got), len(target), err)
		}
	}
}

func TestXdelta3OnMadeUpFiles(t *testing.T) {
	source := noise(1, 3000)
	large := noise(2, maxWindow+50000)
	for name, c := range map[string][2][]byte{
		"both empty":      {},
		"empty source":    {nil, source},
		"empty target":    {source, nil},
		"equal":           {source, source},
		"source repeated": {source, bytes.Repeat(source, 3)},
		"patchwork":       {source, patchwork(1, source, 60000)},
		"several windows": {large, slices.Concat(large[:1000], patchwork(2, source, 500), large[2000:])},
	} {
		t.Run(name, func(t *testing.T) { bothWays(t, c[0], c[1]) })
	}
}

func TestXdelta3OnTraceFrames(t *testing.T) {
	for _, name := range []string{"q3-duel-dm6", "tw-ddnet-group", "protobuf-q3-tdm", "slippi-singles", "stk-race8-state"} {
		recording, err := trace.Load(testenv.Data(t, "traces", name+".trace.zst"))
		if err != nil {
			t.Fatal(err)
		}
		for _, i := range []int{100, 300, 500} {
			t.Run(fmt.Sprint(name, "/", i), func(t *testing.T) { bothWays(t, recording.Frames[i-3].Data, recording.Frames[i].Data) })
		}
	}
}

func TestXdelta3ChecksumCatchesTheWrongSource(t *testing.T) {
	source := noise(1, 3000)
	delta := xdelta3(t, source, source[10:], "-e -S none")
	if _, err := Decode(nil, noise(2, 3000), delta, 3000); err == nil || !strings.Contains(err.Error(), "Adler-32") {
		t.Error(err)
	}
}

func TestXdelta3SecondaryCompressionIsRefused(t *testing.T) {
	if _, err := Decode(nil, nil, xdelta3(t, nil, []byte(alphabet), "-e -S djw"), 100); !errors.Is(err, errors.ErrUnsupported) {
		t.Error(err)
	}
}
