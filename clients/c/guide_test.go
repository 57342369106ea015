package c_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestUnits(t *testing.T) {
	testkit.NoError(t, run(release.program(t, "tests/units.c")...))
}

func TestCodeOfTheGuideCompiles(t *testing.T) {
	const gameFunctions = `#include "arena.h"
#include "tickdelta.h"
void show(uint16_t, td_bytes), transmit(td_lane, td_bytes), draw_player(uint64_t, const struct arena_player *);
void spawn(uint64_t, const struct arena_player *), despawn(uint64_t), show_damage(uint64_t, int);
`
	arena := testkit.Must(schema.New(schema.Type{Name: "player", Fields: []schema.Field{{Name: "health", Kind: schema.Int, Bits: 16}}}))
	header := testkit.File(t, "arena.h", generate.C(arena, "arena"))
	guide := testkit.Must(os.ReadFile("../../docs/guides/c.md"))
	blocks := regexp.MustCompile("(?s)```c\r?\n(.*?)```").FindAllSubmatch(guide, -1)
	testkit.WantEqual(t, "blocks of C", len(blocks), 3)
	for _, block := range blocks {
		source := testkit.File(t, "guide.c", gameFunctions+string(block[1]))
		testkit.NoError(t, run(testenv.Program(t, "gcc"), "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-Iinclude", "-I"+filepath.Dir(header), source))
	}
}
