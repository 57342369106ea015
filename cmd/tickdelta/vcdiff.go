package main

import (
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
)

type vcdiffCommand struct {
	Encode vcdiffEncode `cmd:"" help:"Write the RFC 3284 delta that turns one file into another."`
	Decode vcdiffDecode `cmd:"" help:"Rebuild a file from its source and an RFC 3284 delta."`
}

type vcdiffEncode struct {
	Source string `arg:"" help:"The old file."`
	Target string `arg:"" help:"The new file."`
	Delta  string `arg:"" help:"The delta to write."`
}

func (v *vcdiffEncode) Run() error {
	source, sourceErr := os.ReadFile(v.Source)
	target, targetErr := os.ReadFile(v.Target)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	return writeWhole(v.Delta, vcdiff.Encode(nil, source, target))
}

type vcdiffDecode struct {
	Source string `arg:"" help:"The old file."`
	Delta  string `arg:"" help:"The delta."`
	Target string `arg:"" help:"The new file to write."`
	MaxMiB int    `name:"max-mib" default:"512" help:"Refuse to rebuild more than this many MiB."`
}

func (v *vcdiffDecode) Validate() error {
	if v.MaxMiB < 1 || v.MaxMiB > math.MaxInt>>20 {
		return fmt.Errorf("--max-mib is %d, want 1 to %d", v.MaxMiB, math.MaxInt>>20)
	}
	return nil
}

func (v *vcdiffDecode) Run() error {
	source, sourceErr := os.ReadFile(v.Source)
	delta, deltaErr := os.ReadFile(v.Delta)
	if err := errors.Join(sourceErr, deltaErr); err != nil {
		return err
	}
	target, err := vcdiff.Decode(nil, source, delta, v.MaxMiB<<20)
	if errors.Is(err, codec.ErrTooLarge) {
		err = fmt.Errorf("%w (--max-mib sets the limit)", err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", v.Delta, err)
	}
	return writeWhole(v.Target, target)
}
