package pbfields

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// scalar says how one value is written on the wire, and held in a slot.
type scalar struct {
	wire   protowire.Type
	kind   schema.Kind
	bits   int
	zigzag bool
}

var scalars = map[protoreflect.Kind]scalar{
	protoreflect.BoolKind:     {protowire.VarintType, schema.Bool, 1, false},
	protoreflect.EnumKind:     {protowire.VarintType, schema.Int, 32, false},
	protoreflect.Int32Kind:    {protowire.VarintType, schema.Int, 32, false},
	protoreflect.Int64Kind:    {protowire.VarintType, schema.Int, 64, false},
	protoreflect.Sint32Kind:   {protowire.VarintType, schema.Int, 32, true},
	protoreflect.Sint64Kind:   {protowire.VarintType, schema.Int, 64, true},
	protoreflect.Uint32Kind:   {protowire.VarintType, schema.Uint, 32, false},
	protoreflect.Uint64Kind:   {protowire.VarintType, schema.Uint, 64, false},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, schema.Int, 32, false},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, schema.Int, 64, false},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, schema.Uint, 32, false},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, schema.Uint, 64, false},
	protoreflect.FloatKind:    {protowire.Fixed32Type, schema.Float32, 32, false},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, schema.Float64, 64, false},
	protoreflect.StringKind:   {protowire.BytesType, schema.Bytes, 0, false},
	protoreflect.BytesKind:    {protowire.BytesType, schema.Bytes, 0, false},
	protoreflect.MessageKind:  {protowire.BytesType, schema.Bytes, 0, false},
}

// value is a number, extended to 64 bits, or bytes.
type value struct {
	number uint64
	bytes  []byte
}

func (v value) zero() bool { return v.number == 0 && len(v.bytes) == 0 }

func (s *scalar) schemaBits() int {
	if s.kind == schema.Int || s.kind == schema.Uint {
		return s.bits
	}
	return 0
}

// wrap cuts a number down to the scalar's range.
func (s *scalar) wrap(n uint64) uint64 {
	spare := 64 - s.bits
	if s.kind == schema.Int {
		return uint64(int64(n<<spare) >> spare)
	}
	return n << spare >> spare
}

// consume reads a value. Its size is negative unless append would write the same bytes.
func (s *scalar) consume(b []byte) (v value, size int) {
	switch s.wire {
	case protowire.BytesType:
		v.bytes, size = protowire.ConsumeBytes(b)
		if size != protowire.SizeBytes(len(v.bytes)) {
			return v, none
		}
	case protowire.Fixed32Type:
		var n uint32
		n, size = protowire.ConsumeFixed32(b)
		v.number = s.wrap(uint64(n))
	case protowire.Fixed64Type:
		v.number, size = protowire.ConsumeFixed64(b)
	default:
		v.number, size = protowire.ConsumeVarint(b)
		if size != protowire.SizeVarint(v.number) {
			return v, none
		}
		if s.zigzag {
			v.number = uint64(protowire.DecodeZigZag(v.number))
		}
		if v.number != s.wrap(v.number) {
			return v, none
		}
	}
	return v, size
}

func (s *scalar) append(dst []byte, v value) []byte {
	switch {
	case s.wire == protowire.BytesType:
		return protowire.AppendBytes(dst, v.bytes)
	case s.wire == protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(v.number))
	case s.wire == protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, v.number)
	case s.zigzag:
		return protowire.AppendVarint(dst, protowire.EncodeZigZag(int64(v.number)))
	}
	return protowire.AppendVarint(dst, v.number)
}

func (s *scalar) set(slot schema.Slot, v value) {
	switch s.kind {
	case schema.Int:
		slot.SetInt(int64(v.number))
	case schema.Uint:
		slot.SetUint(v.number)
	case schema.Bool:
		slot.SetBool(v.number != 0)
	case schema.Float32:
		slot.SetFloat32(math.Float32frombits(uint32(v.number)))
	case schema.Float64:
		slot.SetFloat64(math.Float64frombits(v.number))
	default:
		slot.SetBytes(v.bytes)
	}
}

func (s *scalar) get(from schema.Value) (v value) {
	switch s.kind {
	case schema.Int, schema.Uint:
		v.number = from.Uint()
	case schema.Bool:
		if from.Bool() {
			v.number = 1
		}
	case schema.Float32:
		v.number = uint64(math.Float32bits(from.Float32()))
	case schema.Float64:
		v.number = math.Float64bits(from.Float64())
	default:
		v.bytes = from.Bytes()
	}
	return v
}
