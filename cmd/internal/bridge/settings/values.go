package settings

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins"
)

// Address is SCHEME://HOST:PORT.
type Address struct{ Scheme, HostPort string }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	scheme, hostPort, ok := strings.Cut(strings.TrimSpace(string(text)), "://")
	hostPort = strings.TrimSuffix(hostPort, "/")
	if !ok || scheme == "" {
		return fmt.Errorf("%q is not SCHEME://HOST:PORT, as in udp://127.0.0.1:7777", text)
	}
	if _, _, err := splitHostPort(hostPort); err != nil {
		return err
	}
	*a = Address{Scheme: strings.ToLower(scheme), HostPort: hostPort}
	return nil
}

func (a Address) String() string { return a.Scheme + "://" + a.HostPort }

func splitHostPort(hostPort string) (host string, port uint64, err error) {
	host, digits, err := net.SplitHostPort(hostPort)
	if err == nil {
		port, err = strconv.ParseUint(digits, 10, 16)
	}
	// An address is shown on the terminal, and may come from a stranger's invite.
	if strings.ContainsFunc(hostPort, invisible) || printable.Text(hostPort) != hostPort {
		return "", 0, fmt.Errorf("%+q has a space or an invisible character in it", hostPort)
	}
	if err != nil {
		return "", 0, fmt.Errorf("%q is not HOST:PORT, with a port up to 65535 and an IPv6 host in brackets", hostPort)
	}
	return host, port, nil
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// check returns an error unless the setting of the given name has one of the
// schemes. An address that is dialled must also name its host and port.
func (a Address) check(name string, dialled bool, schemes ...string) error {
	host, port, _ := splitHostPort(a.HostPort)
	forms := strings.Join(schemes, "|") + "://HOST:PORT"
	switch {
	case a == Address{}:
		return fmt.Errorf("%s is missing: give --%s %s", name, name, forms)
	case !slices.Contains(schemes, a.Scheme):
		return fmt.Errorf("%s is %v, and must be %s", name, a, forms)
	case dialled && (host == "" || port == 0):
		return fmt.Errorf("%s is %v, and needs both a host and a port", name, a)
	}
	return nil
}

// Addresses is one address, or several with commas between them. An address that is named twice counts once.
// A repeated flag replaces the earlier one, because scripts for v1.0 may rely on that.
type Addresses []Address

// maxGames bounds the ports of one pair.
const maxGames = 64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (all *Addresses) UnmarshalText(text []byte) error {
	*all = nil
	for part := range bytes.SplitSeq(text, []byte(",")) {
		var a Address
		if err := a.UnmarshalText(part); err != nil {
			return err
		}
		// Port 0 is another port each time.
		if _, port, _ := splitHostPort(a.HostPort); port == 0 || !slices.Contains(*all, a) {
			*all = append(*all, a)
		}
	}
	return nil
}

func (all Addresses) String() string {
	var urls []string
	for _, a := range all {
		urls = append(urls, a.String())
	}
	return strings.Join(urls, ",")
}

// check is [Address.check] for a game's side. It also refuses two addresses that would need the same socket.
func (all Addresses) check(name string, dialled bool) error {
	if len(all) == 0 {
		return Address{}.check(name, dialled, games...)
	}
	if len(all) > maxGames {
		return fmt.Errorf("%s has %d addresses, and the most is %d", name, len(all), maxGames)
	}
	for i, a := range all {
		if err := a.check(name, dialled, games...); err != nil {
			return err
		}
		if j := slices.IndexFunc(all[:i], a.clashes); j >= 0 {
			return fmt.Errorf("%s has both %v and %v, which are one socket", name, all[j], a)
		}
	}
	return nil
}

func (a Address) clashes(other Address) bool {
	_, port, _ := splitHostPort(a.HostPort)
	return port != 0 && a.HostPort == other.HostPort && (a.Scheme == string(tunnel.TCP)) == (other.Scheme == string(tunnel.TCP))
}

// speaking returns the first address with the given scheme, or else the first of all.
func (all Addresses) speaking(scheme tunnel.Game) Address {
	return all[max(0, slices.IndexFunc(all, func(a Address) bool { return a.Scheme == string(scheme) }))]
}

// Network is an address, or a network in CIDR form.
type Network struct{ prefix netip.Prefix }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Network) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(trimmed)
	if addr, single := netip.ParseAddr(trimmed); single == nil {
		prefix = netip.PrefixFrom(addr, addr.BitLen())
		err = nil
	}
	if err != nil {
		return fmt.Errorf("%q is neither an IP address nor a network such as 192.0.2.0/24", text)
	}
	// Players' addresses are compared in their IPv4 form.
	if addr := prefix.Addr(); addr.Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
	}
	n.prefix = prefix.Masked()
	return nil
}

func prefixes(networks []Network) (all []netip.Prefix) {
	for _, n := range networks {
		all = append(all, n.prefix)
	}
	return all
}

// Duration is a number with a unit. It is a struct so that a file's bare number is not taken for nanoseconds.
type Duration struct{ value time.Duration }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.value, err = time.ParseDuration(strings.ReplaceAll(string(text), " ", ""))
	if err != nil {
		return fmt.Errorf("%q is not a duration with a unit, such as \"30s\" or \"5m\"", text)
	}
	return nil
}

// Size is a number of bytes with a unit.
type Size struct{ bytes int64 }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	written := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	digits := strings.TrimRight(written, "bgimk")
	unit := map[string]int64{"mb": 1e6, "gb": 1e9, "mib": 1 << 20, "gib": 1 << 30}[written[len(digits):]]
	count, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || unit == 0 || count == 0 {
		return fmt.Errorf("%q is not a whole number of MB, MiB, GB or GiB, such as \"512MiB\"", text)
	}
	s.bytes = int64(count) * unit
	return nil
}

// Rule is a snapshots rule.
type Rule struct{ rule tunnel.Rule }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Rule) UnmarshalText(text []byte) (err error) {
	r.rule, err = tunnel.ParseRule(string(text))
	return err
}

// Program is a plugin and its arguments, with commas between them.
type Program struct{ program plugins.Program }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Program) UnmarshalText(text []byte) error {
	words := strings.Split(string(text), ",")
	for i, word := range words {
		words[i] = strings.TrimSpace(word)
	}
	p.program = plugins.Program{Path: words[0], Args: words[1:]}
	return nil
}

// Path names a file. In a settings file, a relative one counts from that file's folder.
type Path string

var errNoName = errors.New("the file's name is empty")

// UnmarshalText refuses an empty name, lest a shell variable that is not set leave a server without its token.
func (p *Path) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errNoName
	}
	*p = Path(text)
	return nil
}
