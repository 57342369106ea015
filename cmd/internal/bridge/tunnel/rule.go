package tunnel

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxChannel = 254
	maxNumber  = 1 << 30
)

// Rule declares which of the server's messages are complete state, so that one
// may be skipped for a newer one. A message must meet every condition.
type Rule struct {
	// Channel is an ENet channel. It counts only if HasChannel is set.
	Channel    uint8
	HasChannel bool
	// Prefix is what the message holds at Offset.
	Prefix []byte
	Offset int
	// MinSize and MaxSize bound the message's length. A MaxSize of zero is no bound.
	MinSize, MaxSize int
	// Segment, unless it is zero, is the size at which the game's library cuts a write.
	// The message after one so long may be the rest of it, and a [Packer] never skips that.
	Segment int

	// Codec is one of [Codecs], or empty for the default.
	Codec string
	// Plugin is the path of a field encoder, or empty.
	Plugin     string
	PluginArgs []string
	// PluginSHA256, if set, is the hash that the plugin's file must have.
	PluginSHA256 string
}

// ParseRule reads a rule such as "channel=0,prefix=0401".
func ParseRule(text string) (Rule, error) {
	var r Rule
	if err := r.parse(text); err != nil {
		return Rule{}, fmt.Errorf("snapshots rule %q: %w", text, err)
	}
	return r, nil
}

func (r *Rule) parse(text string) error {
	seen := map[string]bool{}
	for part := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(part, "=")
		key = strings.TrimSpace(key)
		value = strings.TrimSpace(value)
		if value == "" {
			return fmt.Errorf("%q is not KEY=VALUE, as in channel=0,prefix=0401", part)
		}
		if seen[key] && key != "plugin-arg" {
			return fmt.Errorf("%s is given twice", key)
		}
		seen[key] = true
		if err := r.set(key, value); err != nil {
			return err
		}
	}
	switch {
	case seen["offset"] && !seen["prefix"]:
		return errors.New("offset needs a prefix")
	case !seen["channel"] && !seen["prefix"] && !seen["size"]:
		return errors.New("it needs a channel, a prefix or a size; size=0- matches every message")
	case seen["codec"] && seen["plugin"]:
		return errors.New("it names both a codec and a plugin")
	case seen["plugin-arg"] && !seen["plugin"]:
		return errors.New("plugin-arg needs a plugin")
	case seen["plugin-sha256"] && !seen["plugin"]:
		return errors.New("plugin-sha256 needs a plugin")
	case r.MaxSize != 0 && r.Offset+len(r.Prefix) > r.MaxSize:
		return fmt.Errorf("no message of at most %d bytes has that prefix at offset %d", r.MaxSize, r.Offset)
	}
	return nil
}

func (r *Rule) set(key, value string) (err error) {
	switch key {
	case "channel":
		var channel int
		channel, err = parseNumber(key, value, 0, maxChannel)
		r.Channel = uint8(channel)
		r.HasChannel = true
	case "prefix":
		digits := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(value), "0x"), " ", "")
		r.Prefix, err = hex.DecodeString(digits)
		if err != nil || digits == "" {
			return fmt.Errorf("prefix %q is not pairs of hexadecimal digits", value)
		}
	case "offset":
		r.Offset, err = parseNumber(key, value, 0, maxNumber)
	case "size":
		err = r.setSize(value)
	case "codec":
		r.Codec = value
		if !slices.Contains(Codecs(), value) {
			return fmt.Errorf("no codec %q: there are %s", value, strings.Join(Codecs(), ", "))
		}
	case "plugin":
		r.Plugin = value
	case "plugin-arg":
		r.PluginArgs = append(r.PluginArgs, value)
	case "plugin-sha256":
		r.PluginSHA256, err = ParseSHA256(value)
	default:
		return fmt.Errorf("no key %q: there are channel, prefix, offset, size, codec, plugin, plugin-arg and plugin-sha256", key)
	}
	return err
}

// setSize reads N, MIN-MAX, MIN- or -MAX.
func (r *Rule) setSize(value string) (err error) {
	least, most, isRange := strings.Cut(value, "-")
	if !isRange {
		most = least
	}
	if least != "" || most == "" {
		r.MinSize, err = parseNumber("size", least, 0, maxNumber)
	}
	if err == nil && most != "" {
		r.MaxSize, err = parseNumber("size", most, max(r.MinSize, 1), maxNumber)
	}
	return err
}

// ParseSHA256 checks the hash of a plugin's file, and returns it in lower case.
func ParseSHA256(text string) (string, error) {
	if sum, err := hex.DecodeString(text); err != nil || len(sum) != sha256.Size {
		return "", fmt.Errorf("%q is not a SHA-256 hash of 64 hexadecimal digits, as sha256sum prints it", text)
	}
	return strings.ToLower(text), nil
}

func parseNumber(key, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s %q is not a number from %d to %d", key, value, least, most)
	}
	return n, nil
}

// String returns the rule as [ParseRule] reads it.
func (r Rule) String() string {
	var parts []string
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(r.HasChannel, "channel=%d", r.Channel)
	add(len(r.Prefix) > 0, "prefix=%x", r.Prefix)
	add(r.Offset > 0, "offset=%d", r.Offset)
	add(r.MaxSize > 0 && r.MinSize == r.MaxSize, "size=%d", r.MinSize)
	add(r.MaxSize > r.MinSize, "size=%d-%d", r.MinSize, r.MaxSize)
	add(r.MaxSize == 0 && (r.MinSize > 0 || len(parts) == 0), "size=%d-", r.MinSize)
	add(r.Codec != "", "codec=%s", r.Codec)
	add(r.Plugin != "", "plugin=%s", r.Plugin)
	add(r.PluginSHA256 != "", "plugin-sha256=%s", r.PluginSHA256)
	for _, arg := range r.PluginArgs {
		add(true, "plugin-arg=%s", arg)
	}
	return strings.Join(parts, ",")
}

// Matches reports whether a message meets the rule's conditions.
func (r Rule) Matches(m Message) bool {
	size := len(m.Data)
	return (!r.HasChannel || m.Channel == r.Channel) &&
		size >= r.MinSize && (r.MaxSize == 0 || size <= r.MaxSize) &&
		size >= r.Offset && bytes.HasPrefix(m.Data[r.Offset:], r.Prefix)
}
