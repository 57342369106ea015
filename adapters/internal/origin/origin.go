// Package origin decides which web pages may connect. A browser lets any page
// open a socket to any server, from inside the player's network and, for a
// WebSocket, with the player's cookies.
package origin

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
)

// Guard checks requests and counts those it refuses. Its methods may be called
// from any goroutine.
type Guard struct {
	patterns []string

	mu      sync.Mutex
	refused uint64
	last    error
}

// NewGuard returns a guard that allows the server's own origin, and those that
// match a pattern: "host[:port]" or "scheme://host[:port]", with * for any text.
func NewGuard(patterns []string) (*Guard, error) {
	g := new(Guard)
	for _, pattern := range patterns {
		host := pattern
		if _, rest, hasScheme := strings.Cut(pattern, "://"); hasScheme {
			host = rest
		}
		if host == "" || strings.ContainsAny(pattern, "?\\#, \t\r\n") || strings.Contains(host, "/") {
			return nil, fmt.Errorf("%q in Origins is not of the form host[:port] or scheme://host[:port]", pattern)
		}
		// Brackets enclose an IPv6 address, and no class of characters.
		g.patterns = append(g.patterns, strings.NewReplacer("[", `\[`, "]", `\]`).Replace(strings.ToLower(pattern)))
	}
	return g, nil
}

// Check returns an error that names a foreign origin, or nil. A request without an
// origin does not come from a page, and passes.
func (g *Guard) Check(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin == "" || g.allows(strings.ToLower(origin), strings.ToLower(r.Host)) {
		return nil
	}
	err := fmt.Errorf("the page's origin is not allowed: %.100q is not the server's own (%.100q), nor in Config.Origins", origin, r.Host)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refused++
	g.last = err
	return err
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

func (g *Guard) allows(origin, ownHost string) bool {
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" {
		// A sandboxed page or a file says "null", which names nobody.
		return slices.Contains(g.patterns, "*")
	}
	// An origin leaves out its scheme's port, which a request or a pattern may spell out.
	hosts := []string{page.Host}
	if page.Port() == "" {
		hosts = append(hosts, page.Host+defaultPorts[page.Scheme])
	}
	return slices.ContainsFunc(hosts, func(host string) bool {
		return host == ownHost || g.matches(host) || g.matches(page.Scheme+"://"+host)
	})
}

func (g *Guard) matches(name string) bool {
	return slices.ContainsFunc(g.patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // NewGuard leaves no pattern malformed
		return matched
	})
}

// Refusals returns how many requests Check has refused, and its last error.
func (g *Guard) Refusals() (count uint64, last error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refused, g.last
}
