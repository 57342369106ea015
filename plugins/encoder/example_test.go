package encoder_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

// doors is the encoder for a game whose snapshot has one byte for each door: its angle.
type doors struct{ schema *schema.Schema }

func (d doors) Describe() encoder.Description {
	return encoder.Description{Name: "doors", Version: "1", Schema: d.schema}
}

func (doors) Split(to *schema.Builder, snapshot []byte) error {
	if len(snapshot) == 0 {
		return errors.New("there are no doors")
	}
	for id, angle := range snapshot {
		to.Add(0, uint64(id), 0).Field(0).SetUint(uint64(angle))
	}
	return nil
}

func (doors) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	for door := range fields.All() {
		dst = append(dst, byte(door.Field(0).Uint()))
	}
	return dst, nil
}

func Example() {
	s, err := schema.New(schema.Type{Name: "door", Fields: []schema.Field{{Name: "angle", Kind: schema.Uint, Bits: 8}}})
	if err != nil {
		panic(err)
	}
	host, err := pluginhost.Embed(doors{s}, pluginhost.Options{})
	if err != nil {
		panic(err)
	}
	defer host.Close()

	for _, snapshot := range [][]byte{{0, 45, 90}, {}} {
		_, fallback := host.Pack(context.Background(), snapshot)
		fmt.Println(fallback)
	}
	// Output:
	// <nil>
	// the plugin declined: there are no doors
}
