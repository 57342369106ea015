package deltamw_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// exampleOf returns the packets in the example of a page, and the text that follows them.
func exampleOf(page string) (packets [][]byte, after string) {
	text := strings.ReplaceAll(string(testkit.Must(os.ReadFile(page))), "\r\n", "\n")
	_, section, _ := strings.Cut(text, "\n## Example\n")
	blocks := strings.Split(section, "```\n")
	for _, paragraph := range strings.Split(blocks[1], "\n\n") {
		var packet []byte
		for _, line := range strings.Split(paragraph, "\n") {
			digits, _, _ := strings.Cut(line, "  ")
			packet = append(packet, testkit.Must(hex.DecodeString(strings.ReplaceAll(digits, " ", "")))...)
		}
		packets = append(packets, packet)
	}
	return packets, blocks[2]
}

// playExample gives the packets to the client of the examples, and returns its messages and its answers.
func playExample(t *testing.T, packets [][]byte) (messages []string, answers [][]byte) {
	t.Helper()
	ids := slices.Concat(bytes.Repeat([]byte{0xaa}, 8), bytes.Repeat([]byte{0xcc}, 8))
	client := testkit.Must(deltamw.NewEndpoint(deltamw.Config{Codecs: []codec.Codec{codec.Raw()}, Rand: bytes.NewReader(ids)}))
	client.Connect()
	now := time.Unix(1, 0)
	for _, packet := range packets {
		if err := client.Handle(packet, now); err != nil {
			t.Fatalf("packet % x: %v", packet, err)
		}
		for m := range client.Incoming() {
			messages = append(messages, fmt.Sprintf("%v %d at %d: %s", m.Delivery, m.Stream, m.Tick, m.Bytes))
		}
		for answer := range client.Outgoing(now) {
			answers = append(answers, slices.Clone(answer.Bytes))
		}
	}
	return messages, answers
}

func TestTheExampleOfWireVersion1(t *testing.T) {
	packets, after := exampleOf("../docs/spec/wire-format.md")
	messages, answers := playExample(t, packets)
	if want := []string{"Latest 1 at 100: hi"}; !slices.Equal(messages, want) {
		t.Errorf("the client got %q, want %q", messages, want)
	}
	if len(answers) != len(packets) {
		t.Fatalf("the client sent %d packets for %d", len(answers), len(packets))
	}
	for _, answer := range answers[1:] {
		if spelled := fmt.Sprintf("`% x`", answer); !strings.Contains(after, spelled) {
			t.Errorf("the page lacks the answer %s", spelled)
		}
	}
}

func TestTheExampleOfWireVersion2(t *testing.T) {
	packets, _ := exampleOf("../docs/spec/wire-format-2.md")
	messages, _ := playExample(t, packets)
	if want := []string{"Latest 1 at 100: hi", "Latest 1 at 101: ho", "Every 2 at 0: go"}; !slices.Equal(messages, want) {
		t.Errorf("the client got %q, want %q", messages, want)
	}
}
