package pbfields_test

import (
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

const robots = `syntax = "proto3";
message World { repeated Robot robots = 1; uint32 tick = 2; }
message Robot { Meta meta = 1; Shirt shirt = 2; uint32 tag = 3; repeated uint32 marks = 4; Nothing nothing = 5; }
message Meta { Shirt spare = 1; sint32 serial_no = 2; }
message Shirt { uint32 number = 1; uint32 team = 2; }
message Nothing {}`

func TestAnIDMayBeNestedOrAMessage(t *testing.T) {
	md := source(t, robots)
	snapshot := encode(md, `robots {tag: 9 meta {serial_no: 7 spare {team: 4}} shirt {number: 1 team: 1}} robots {tag: 8 shirt {number: 1}}`)
	for id, want := range map[string]string{
		"tag":             "World:0 robots:8 robots:9",
		"Meta.SerialNo":   "World:0 robots:0 robots:7",
		"meta.spare.team": "World:0 robots:0 robots:4",
		"shirt":           "World:0 robots:1 robots:10002",
		"shirt.number":    "World:0 robots:1 robots:10000000000",
	} {
		e := testkit.Must(pbfields.New(md, id))
		fields, _ := roundTrip(t, e, snapshot)
		if got := describe(e, fields); got != want || len(e.Warnings()) > 0 {
			t.Errorf("with the id %s: %s, want %s; warnings %q", id, got, want, e.Warnings())
		}
		for size := range snapshot {
			roundTrip(t, e, append([]byte{0x0a, byte(size)}, snapshot[2:][:min(size, len(snapshot)-2)]...))
		}
	}
}

func TestAMessageWithAUsualNameIsTheIDUnlessAScalarHasOne(t *testing.T) {
	for field, want := range map[string]string{"other": "World:0 robots:5", "uid": "World:0 robots:6"} {
		md := source(t, `syntax = "proto3"; message World { repeated Robot robots = 1; } message ID { uint32 n = 1; }
			message Robot { ID robot_id = 1; uint32 `+field+` = 2; }`)
		e := testkit.Must(pbfields.New(md))
		fields, _ := roundTrip(t, e, encode(md, `robots {robot_id {n: 5} `+field+`: 6}`))
		if got := describe(e, fields); got != want {
			t.Errorf("beside %s: %s, want %s", field, got, want)
		}
	}
}

func TestAnIDThatNamesNoFieldIsRefused(t *testing.T) {
	for _, id := range []string{"", ".", "tags", "meta.", ".tag", "meta.serial", "tag.number", "marks", "robots.tag", "nothing"} {
		_, err := pbfields.New(source(t, robots), "tag", id)
		if err == nil || !strings.Contains(err.Error(), `"`+id+`" names no`) {
			t.Errorf("the id %q: %v", id, err)
		}
	}
}

func TestWhatCompressesBadlyIsWarnedOf(t *testing.T) {
	const boxed = `syntax = "proto3"; import "google/protobuf/any.proto"; message World { google.protobuf.Any state = 1; }`
	for want, e := range map[string]*pbfields.Encoder{
		"(see --id): Robot":                         testkit.Must(pbfields.New(source(t, robots))),
		`"serial_no" is not used, as Meta is not`:   testkit.Must(pbfields.New(source(t, robots), "tag", "serial_no")),
		"google.protobuf.Any holds is coded as pla": testkit.Must(pbfields.New(source(t, boxed))),
	} {
		if got := e.Warnings(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Ends pair only if their versions and schemas are equal. These are the first release's.
func TestIdentityIsTheReleasedOne(t *testing.T) {
	for _, released := range []struct {
		encoder *pbfields.Encoder
		version string
		hash    uint64
	}{
		{testkit.Must(pbfields.New(world(t))), "1-f326cb7b0d77", 0x4b6331ecc15a8d51},
		{testkit.Must(pbfields.New(world(t), "serial")), "1-b905e0f534b8", 0x4b6331ecc15a8d51},
		// Join does not depend on a nested id, so the peer need not know of it.
		{testkit.Must(pbfields.New(source(t, robots), "meta.serial_no")), "1-8bcad6a66c93", 0x194994cf1cf417a2},
	} {
		if d := released.encoder.Describe(); d.Version != released.version || d.Schema.Hash() != released.hash {
			t.Errorf("version %s and schema %#x, want %s and %#x", d.Version, d.Schema.Hash(), released.version, released.hash)
		}
	}
}
