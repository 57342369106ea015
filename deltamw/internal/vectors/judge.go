package vectors

import (
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/transport"
)

// ErrSkipped means that the client lacks a codec or a feature that the vector needs.
var ErrSkipped = errors.New("skipped")

type judge struct {
	facts facts
	// witness is nil unless the client sends.
	witness *witness
}

// Judge compares what a player printed with the vector, and returns the first difference.
func Judge(v Vector, transcript string) error {
	if strings.TrimSpace(transcript) == "skip" {
		return ErrSkipped
	}
	j, err := newJudge(v)
	if err != nil {
		return fmt.Errorf("%s: %w", v.Path, err)
	}
	lines := slices.DeleteFunc(splitLines(transcript), func(line string) bool { return line == "" })
	for _, step := range v.Steps {
		if len(lines) == 0 || lines[0] != step.Command {
			return fmt.Errorf("%s:%d: the player did not print this step next", v.Path, step.Line)
		}
		var printed []string
		for lines = lines[1:]; len(lines) > 0 && lines[0][0] == '\t'; lines = lines[1:] {
			printed = append(printed, lines[0][1:])
		}
		if err := j.step(step, printed); err != nil {
			return fmt.Errorf("%s:%d: %w", v.Path, step.Line, err)
		}
	}
	switch {
	case len(lines) > 0:
		return fmt.Errorf("%s: the player printed %q after the last step", v.Path, lines[0])
	case j.witness != nil && len(j.witness.received) > 0:
		return fmt.Errorf("%s: a server also received %q", v.Path, j.witness.received)
	}
	return nil
}

func newJudge(v Vector) (j judge, err error) {
	s := newSettings(filepath.Dir(v.Path))
	for _, line := range v.Settings {
		if err := s.apply(line); err != nil {
			return j, err
		}
	}
	if s.serverID != 0 {
		j.witness, err = newWitness(s)
	}
	return j, err
}

func (j *judge) step(step Step, printed []string) error {
	var name string
	var ms int
	if _, err := fmt.Sscan(step.Command, &name, &ms); err != nil {
		return fmt.Errorf("the step has no time: %w", err)
	}
	var results []string
	for _, line := range printed {
		packet, isPacket := strings.CutPrefix(line, "out ")
		if !isPacket {
			results = append(results, line)
		} else if err := j.packet(packet, ms); err != nil {
			return fmt.Errorf("the client sent %q: %w", packet, err)
		}
	}
	if !slices.Equal(results, step.Results) {
		return fmt.Errorf("got %q, want %q", results, step.Results)
	}
	for _, check := range step.Checks {
		if err := j.check(check); err != nil {
			return err
		}
	}
	return nil
}

var laneNames = map[string]transport.Lane{"reliable": transport.Reliable, "unreliable": transport.Unreliable}

// packetSize is that of both lanes of a vector's client.
const packetSize = 1200

func (j *judge) packet(words string, ms int) error {
	name, digits, _ := strings.Cut(words, " ")
	lane, known := laneNames[name]
	packet, err := hex.DecodeString(digits)
	if !known || err != nil || len(packet) == 0 || len(packet) > packetSize {
		return fmt.Errorf("that is not a lane and 1 to %d bytes in hex", packetSize)
	}
	if err := j.facts.read(lane, packet); err != nil || j.witness == nil {
		return err
	}
	return j.witness.show(packet, ms)
}

func (j *judge) check(line string) error {
	verb, words, _ := strings.Cut(line, " ")
	switch {
	case verb == "sent":
		if taken := j.facts.take(words); !taken {
			return fmt.Errorf("the client should have sent %q by now, and has sent %q", words, j.facts.told)
		}
	case verb == "unsent":
		if fact := j.facts.find(words); fact != "" {
			return fmt.Errorf("the client should not have sent %q", fact)
		}
	case verb == "received" && j.witness != nil:
		return j.witness.claim(words)
	case (verb == "lose" || verb == "carry") && j.witness != nil:
		j.witness.losing = verb == "lose"
	default:
		return fmt.Errorf("unknown check %q", line)
	}
	return nil
}
