package streamwire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var exampleID = ID{1, 2, 3, 4, 5, 6, 7, 8}

func blockOf(writes ...string) *codec.Block {
	block := new(codec.Block)
	for _, write := range writes {
		block.Add(0, 0, []byte(write))
	}
	return block
}

// example is the client's frames in docs/spec/netconn-format.md.
func example() []byte {
	encoder := NewEncoder(exampleID)
	wire := testkit.Must(encoder.AppendBlock(nil, blockOf("move north"), 0))
	wire = testkit.Must(encoder.AppendBlock(wire, blockOf("move north", "jump"), 0))
	return encoder.AppendPacket(wire, []byte{0xaa, 0xbb})
}

// decodeAll returns the bytes of all blocks up to the first error.
func decodeAll(wire []byte, seed ID) (writes []byte, err error) {
	decoder := NewDecoder(bytes.NewReader(wire), seed)
	for {
		frame, err := decoder.Next()
		if err != nil {
			return writes, err
		}
		if frame.Block != nil {
			writes = append(writes, frame.Block.Bytes...)
		}
	}
}

const exampleWrites = "move northmove northjump"

func TestTheDocumentedFramesAreRead(t *testing.T) {
	writes, err := decodeAll(testkit.Must(hex.DecodeString("fd00093fa40e523c974f6d755898c1a1ff0a055c42341c3f224e246dfe02aabb")), exampleID)
	if string(writes) != exampleWrites || !errors.Is(err, io.EOF) {
		t.Errorf("read %q, %v", writes, err)
	}
}

func TestDamageNeverYieldsOtherBytes(t *testing.T) {
	wire := example()
	check := func(damaged []byte, seed ID) {
		writes, _ := decodeAll(damaged, seed)
		if !slices.Contains([]string{"", "move north", exampleWrites}, string(writes)) {
			t.Errorf("%x is read as %q", damaged, writes)
		}
	}
	for bit := range 8 * len(wire) {
		damaged := bytes.Clone(wire)
		damaged[bit/8] ^= 1 << (bit % 8)
		check(damaged, exampleID)
		check(wire[:bit/8], exampleID)
	}
	_, err := decodeAll(wire[:len(wire)-1], exampleID)
	testkit.WantError(t, err, io.ErrUnexpectedEOF)
	_, err = decodeAll(wire, exampleID.Mark())
	testkit.WantError(t, err, ErrCorrupt, "checksum")
	_, err = decodeAll(bytes.Repeat([]byte{kindCodec, 0}, maxCodecFrames+1), exampleID)
	testkit.WantError(t, err, ErrCorrupt, "choices of codec")
}

func TestNoiseInTheMostPiecesFitsAFrame(t *testing.T) {
	noise := testkit.Noise(1, MaxBlock)
	block := new(codec.Block)
	for piece := range slices.Chunk(noise, MaxBlock/codec.MaxEntries) {
		block.Add(0, 0, piece)
	}
	writes, _ := decodeAll(testkit.Must(NewEncoder(exampleID).AppendBlock(nil, block, Known)), exampleID)
	if !bytes.Equal(writes, noise) {
		t.Error("it comes back changed")
	}
}

func TestTheScannerFindsTheMarkHoweverTheBytesAreCut(t *testing.T) {
	mark := exampleID.Mark()
	before := slices.Concat([]byte("plain"), mark[:3], mark[:7], []byte("x"), mark[:1])
	stream := slices.Concat(before, mark[:], []byte("frames"))
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var plain []byte
		scanner := NewScanner(exampleID)
		unread := stream
		for {
			piece := unread[:1+random.IntN(min(len(unread), 9))]
			unread = unread[len(piece):]
			rest, found := scanner.Scan(piece, func(p []byte) { plain = append(plain, p...) })
			if found {
				unread = slices.Concat(rest, unread)
				break
			}
		}
		if !bytes.Equal(plain, before) || string(unread) != "frames" {
			t.Fatalf("found %q before the mark and %q after it", plain, unread)
		}
	}
}

// carry codes a block, checks that the same writes come out, and returns its size.
func carry(t *testing.T, encoder *Encoder, decoder *Decoder, wire *bytes.Buffer, block *codec.Block, peer Codecs) int {
	t.Helper()
	wire.Write(testkit.Must(encoder.AppendBlock(nil, block, peer)))
	frame, err := decoder.Next()
	testkit.NoError(t, err)
	if !slices.Equal(frame.Block.Entries, block.Entries) || !bytes.Equal(frame.Block.Bytes, block.Bytes) {
		t.Fatalf("the writes %v come out as %v", block.Entries, frame.Block.Entries)
	}
	return frame.Size
}

func TestWritesKeepTheirBoundsWhileHeadersAndCodecsChange(t *testing.T) {
	var wire bytes.Buffer
	encoder := NewEncoder(exampleID)
	decoder := NewDecoder(&wire, exampleID)
	random := rand.New(rand.NewPCG(2, 2))
	joined := 0
	for i := range 2000 {
		block := new(codec.Block)
		for range 1 + random.IntN(3) {
			if random.IntN(200) > 0 {
				block.Add(0, 0, testkit.Pattern(2+i/500))
			}
			block.Add(0, 0, testkit.Pattern(1+random.IntN(12)))
		}
		carry(t, encoder, decoder, &wire, block, Codecs(i/700*0xff))
		joined += min(encoder.joiner.size, 1)
	}
	if joined < 500 || joined > 1900 {
		t.Errorf("%d of 2000 blocks were joined", joined)
	}
}

func TestProtobufIsFoundHoweverItIsWritten(t *testing.T) {
	sizeOf := func(peer Codecs, apart bool) (size int) {
		var wire bytes.Buffer
		encoder := NewEncoder(exampleID)
		decoder := NewDecoder(&wire, exampleID)
		random := rand.New(rand.NewPCG(3, 3))
		for tick := range 300 {
			var body []byte
			for _, id := range random.Perm(12)[:4+random.IntN(8)] {
				entity := binary.AppendUvarint([]byte{0x08, byte(id), 0x10}, uint64(1000*id+37*tick))
				entity = binary.AppendUvarint(append(entity, 0x18), uint64(90000-(id+5)*tick))
				body = append(append(body, 0x0a, byte(len(entity))), entity...)
			}
			header := string(binary.BigEndian.AppendUint32(nil, uint32(len(body))))
			block := blockOf(header + string(body))
			if apart {
				block = blockOf(header, string(body))
			}
			size += carry(t, encoder, decoder, &wire, block, peer)
		}
		return size
	}
	plain := sizeOf(1, false)
	whole := sizeOf(Known, false)
	apart := sizeOf(Known, true)
	if whole > plain*9/10 || apart > whole*21/20 {
		t.Errorf("%d bytes with the first codec, %d with protobuf, and %d with the header apart", plain, whole, apart)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(example())
	f.Add(testkit.Must(NewEncoder(exampleID).AppendBlock(nil, blockOf("\x08\x01\x10\x02"), Known)))
	f.Fuzz(func(t *testing.T, wire []byte) {
		_, err := decodeAll(wire, exampleID)
		if !errors.Is(err, ErrCorrupt) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the error is %v", err)
		}
	})
}
