package settings

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	invitePrefix = "invite:"
	// InviteSuffix ends the name of a file that a client finds by itself.
	InviteSuffix = ".invite"
	// inviteEnd shows that nothing was lost in copying.
	inviteEnd = ",end"
)

var errNoInvite = fmt.Errorf("this is no invite: one starts with %q", invitePrefix)

// invitable is all the settings that an invite may have. None of them names a program, a file or an address.
var invitable = []string{"pin", "enet-checksum", "kcp-cipher", "kcp-data-shards", "kcp-parity-shards", "kcp-mtu", "max-message"}

// Invite is all that a player's bridge needs to know of a server. As text it is
// one word that a shell leaves alone, such as invite:kcp2k://game.example:7000,udp=8303,end.
type Invite struct {
	server Address
	// games are on loopback.
	games         Addresses
	options       []option
	token, kcpKey string
}

type option struct{ name, value string }

// IsInvite reports whether an argument is meant as an invite, or as the name of an invite's file.
func IsInvite(argument string) bool {
	argument = strings.ToLower(argument)
	return strings.Contains(argument, invitePrefix) || strings.HasSuffix(strings.TrimSuffix(argument, ".txt"), InviteSuffix)
}

// ReadInvite reads an invite, or the file of that name.
func ReadInvite(argument string) (*Invite, error) {
	if strings.Contains(strings.ToLower(argument), invitePrefix) {
		return parseInvite(argument)
	}
	text, err := readText(Path(argument))
	switch {
	case err != nil && strings.Contains(argument, "://"):
		return nil, fmt.Errorf("%q is no invite; if it is the server bridge's address, give it with --server", argument)
	case err != nil:
		return nil, fmt.Errorf("an invite starts with %q, or is a file: %w", invitePrefix, err)
	case !holdsInvite(text):
		return nil, fmt.Errorf("%s: %w; if it is a settings file, give it with --config", argument, errNoInvite)
	}
	invite, err := parseInvite(withoutComments(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", argument, err)
	}
	return invite, nil
}

// holdsInvite reports whether a file begins as an invite does. The rest may be damaged, or of another release.
func holdsInvite(file []byte) bool {
	_, found := cutInvitePrefix(withoutComments(file))
	return found
}

func withoutComments(file []byte) string {
	var kept strings.Builder
	for line := range strings.Lines(string(file)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// cutInvitePrefix forgives what mail and chat programs do to a long word: they break it, and put quotes around it.
func cutInvitePrefix(text string) (rest string, found bool) {
	text = strings.Map(func(r rune) rune {
		if invisible(r) || unicode.Is(unicode.Quotation_Mark, r) || r == '`' {
			return -1
		}
		return r
	}, text)
	if len(text) < len(invitePrefix) || !strings.EqualFold(text[:len(invitePrefix)], invitePrefix) {
		return "", false
	}
	return text[len(invitePrefix):], true
}

func parseInvite(text string) (*Invite, error) {
	text, found := cutInvitePrefix(text)
	if !found {
		return nil, errNoInvite
	}
	text, whole := strings.CutSuffix(text, inviteEnd)
	if !whole {
		return nil, fmt.Errorf("the invite does not end with %q; copy all of it, and nothing more", inviteEnd)
	}
	parts := strings.Split(text, ",")
	invite := new(Invite)
	if err := invite.server.UnmarshalText([]byte(parts[0])); err != nil {
		return nil, fmt.Errorf("the invite's server: %w", err)
	}
	for i, part := range parts[1:] {
		name, _, _ := strings.Cut(part, "=")
		again := slices.ContainsFunc(parts[1:1+i], func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") })
		if again && !slices.Contains(games, name) {
			return nil, fmt.Errorf("the invite has %q twice", name)
		}
		if err := invite.add(part); err != nil {
			return nil, err
		}
	}
	if len(invite.games) == 0 {
		return nil, errors.New("the invite names no game, as udp=7777 would")
	}
	return invite, nil
}

func (v *Invite) add(part string) error {
	name, escaped, _ := strings.Cut(part, "=")
	value, err := url.PathUnescape(escaped)
	switch {
	case err != nil || value == "":
		return fmt.Errorf("the invite's %.40q has no value, or a damaged one", name)
	case len(v.games) > maxGames:
		return fmt.Errorf("the invite has more than %d games", maxGames)
	case slices.Contains(games, name):
		if _, err := strconv.ParseUint(value, 10, 16); err != nil {
			return fmt.Errorf("the invite's %s is %.40q, and must be a port alone", name, value)
		}
		v.addGame(name, value)
	case name == "token":
		v.token = value
		return checkSecret("the invite's token", value)
	case name == "kcp-key":
		v.kcpKey = value
	case slices.Contains(invitable, name):
		v.options = append(v.options, option{name, value})
	default:
		return fmt.Errorf("an invite cannot set %.40q; if it comes from a newer server, update this program", name)
	}
	return nil
}

// addGame leaves the choice to the system where two of the server's hosts use the same port.
func (v *Invite) addGame(scheme, port string) {
	address := Address{Scheme: scheme, HostPort: net.JoinHostPort("127.0.0.1", port)}
	if slices.ContainsFunc(v.games, address.clashes) {
		address.HostPort = "127.0.0.1:0"
	}
	v.games = append(v.games, address)
}

// Secret reports whether the invite holds a token or a key.
func (v *Invite) Secret() bool { return v.token != "" || v.kcpKey != "" }

func (v *Invite) String() string {
	parts := []string{invitePrefix + v.server.String()}
	for _, g := range v.games {
		_, port, _ := net.SplitHostPort(g.HostPort)
		parts = append(parts, g.Scheme+"="+port)
	}
	for _, o := range slices.Concat(v.options, []option{{"kcp-key", v.kcpKey}, {"token", v.token}}) {
		if o.value != "" {
			parts = append(parts, o.name+"="+escape(o.value))
		}
	}
	return strings.Join(parts, ",") + inviteEnd
}

// escape leaves only characters that mean nothing to a shell or a chat program.
func escape(value string) string {
	var escaped []byte
	for _, b := range []byte(value) {
		if b < unicode.MaxASCII && (unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) || b == '-') {
			escaped = append(escaped, b)
		} else {
			escaped = hex.AppendEncode(append(escaped, '%'), []byte{b})
		}
	}
	return string(escaped)
}

// FileText returns the invite as its file has it.
func (v *Invite) FileText() string {
	return "# To play, put this file beside the program \"bridge\", and start that.\n" + v.String() + "\n"
}

// accept takes an invite's settings, but for those that have been given.
func (c *Client) accept(invite *Invite, given []string) error {
	if slices.Contains(given, "server") {
		return errors.New("give an invite or a server, not both")
	}
	c.invited = invite
	c.Server = invite.server
	if len(c.Listen) == 0 {
		c.Listen = slices.Clone(invite.games)
	}
	var problems error
	for _, o := range invite.options {
		if !slices.Contains(given, o.name) {
			problems = cmp.Or(problems, assign(c, o.name, o.value))
		}
	}
	if problems != nil {
		return fmt.Errorf("the invite is damaged: %w", problems)
	}
	return nil
}
