package c_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var fuzzTime = flag.Duration("libfuzzer", 0, "run each target of TestLibFuzzer for this long, and not only on its seeds")

var fuzzing = &build{
	name: "fuzzing", compiler: "clang", onMalloc: true,
	flags: strings.Fields("-O1 -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp " + sanitizers),
}

// steps lays out an input of tests/fuzz.c.
func steps(options byte, all ...[]byte) (input []byte) {
	for _, step := range all {
		input = append(binary.LittleEndian.AppendUint16(append(input, options), uint16(len(step))), step...)
	}
	return input
}

func packetSeeds(tb testing.TB) (seeds [][]byte) {
	tb.Helper()
	options := map[string]byte{"packet": 0, "send": 1, "post": 2, "publish": 3}
	for _, path := range vectorPaths(tb) {
		var seed []byte
		for _, line := range vectorLines(path) {
			if option, found := options[strings.Fields(line)[0]]; found && len(strings.Fields(line)) > 2 && len(seed) < 5000 {
				seed = append(seed, steps(option, lastHex(line))...)
			}
		}
		seeds = append(seeds, seed)
	}
	return seeds
}

func fuzzSeeds(tb testing.TB) map[string][][]byte {
	tb.Helper()
	var block codec.Block
	block.Add(0, 0, []byte("move north, move north"))
	coded := testkit.Must(learned.New().(codec.Streamer).NewEncoder().Encode(nil, &block))
	frames := append(append([]byte{0xfd, 0, 0xff, 2, 0xfe, 2, 7, 7, byte(len(coded))}, coded...), 0, 0, 0, 0, 0xfd, 1)
	seeds := map[string][][]byte{
		"packets": packetSeeds(tb),
		"encoder": {steps(0, chatter(2, 12)...), steps(0x32, chatter(3, 30)...)},
		"schema":  {steps(0, nestedSchema.CanonicalBytes(), nestedStates(tb, 2, 1)[0])},
		"netconn": {append(steps(0, []byte("plain")), steps(1, frames)...)},
	}
	for _, s := range subjects(tb, 12) {
		payloads := encodeStates(s.codec, s.states, 1)
		seeds[s.codec.Name()] = [][]byte{steps(0, payloads...), steps(0, payloads[:2]...), append(steps(1, s.states[0]), steps(0, payloads[1])...)}
	}
	for _, file := range chainFiles {
		for _, c := range loadChains(file.path) {
			var seed []byte
			all := slices.Concat(c.Steps, c.Blocks)
			for _, step := range all[:min(len(all), 8)] {
				seed = append(seed, steps(0, fromHex(step.Payload))...)
			}
			name := file.codec
			if c.Stream || c.Blocks != nil {
				name += "-stream"
			}
			seeds[name] = append(seeds[name], seed)
		}
	}
	return seeds
}

func TestLibFuzzer(t *testing.T) {
	b, budget := sanitized, "-runs=0"
	if *fuzzTime > 0 {
		b, budget = fuzzing, fmt.Sprintf("-max_total_time=%.0f", fuzzTime.Seconds())
	}
	fuzzer := b.program(t, "tests/fuzz.c", "-fsanitize=fuzzer", "-Wl,--wrap=td_crc_update")[0]
	for target, seeds := range fuzzSeeds(t) {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			corpus := t.TempDir()
			for i, seed := range seeds {
				testkit.NoError(t, os.WriteFile(filepath.Join(corpus, fmt.Sprint(i)), seed, 0o600))
			}
			s := nestedSchema
			if target == "packets" {
				s = demoworld.Schema()
			}
			finding := "-artifact_prefix=" + filepath.Join(os.TempDir(), "tickdelta-"+target+"-")
			command := exec.Command(fuzzer, corpus, budget, finding, "-max_len=6000", "-timeout=300")
			command.Env = append(os.Environ(), "TD_FUZZ="+target, "TD_FUZZ_SCHEMA="+testkit.File(t, "schema", s.CanonicalBytes()))
			output, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output[max(len(output)-4000, 0):])
			}
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			t.Log(target, lines[len(lines)-1])
		})
	}
}
