package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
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

	fileLimit
}

func (v *vcdiffEncode) Validate() error {
	if overwrites(v.Delta, v.Source) || overwrites(v.Delta, v.Target) {
		return fmt.Errorf("the delta would overwrite %s, which it is made from", v.Delta)
	}
	return v.check()
}

func (v *vcdiffEncode) Run(ctx context.Context) error {
	source, sourceErr := v.read(v.Source)
	target, targetErr := v.read(v.Target)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	return wholefile.Write(ctx, v.Delta, vcdiff.Encode(nil, source, target))
}

type vcdiffDecode struct {
	Source string `arg:"" help:"The old file."`
	Delta  string `arg:"" help:"The delta."`
	Target string `arg:"" help:"The new file to write. It may be the old one."`

	fileLimit
}

func (v *vcdiffDecode) Validate() error {
	if overwrites(v.Target, v.Delta) {
		return fmt.Errorf("the target would overwrite the delta, %s", v.Delta)
	}
	return v.check()
}

func (v *vcdiffDecode) Run(ctx context.Context) error {
	source, sourceErr := v.read(v.Source)
	delta, deltaErr := v.read(v.Delta)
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
	return wholefile.Write(ctx, v.Target, target)
}

// overwrites leaves out devices, so that /dev/null may be both.
func overwrites(output, input string) bool {
	info, err := os.Stat(output)
	return err == nil && info.Mode().IsRegular() && sameFile(output, input)
}

// fileLimit bounds the files that vcdiff holds in memory.
type fileLimit struct {
	MaxMiB int `name:"max-mib" default:"512" help:"Refuse to read or rebuild a file of more than this many MiB."`
}

func (l fileLimit) check() error {
	if l.MaxMiB < 1 || l.MaxMiB > math.MaxInt>>20 {
		return fmt.Errorf("--max-mib is %d, want 1 to %d", l.MaxMiB, math.MaxInt>>20)
	}
	return nil
}

func (l fileLimit) read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// A pipe or a device has no size until it has been read.
	limit, size := int64(l.MaxMiB)<<20, info.Size()
	var content bytes.Buffer
	if size <= limit {
		content.Grow(int(size) + bytes.MinRead)
		size, err = content.ReadFrom(io.LimitReader(file, limit+1))
	}
	if size > limit {
		return nil, fmt.Errorf("%s is over %d MiB (--max-mib sets the limit)", path, l.MaxMiB)
	}
	return content.Bytes(), err
}
