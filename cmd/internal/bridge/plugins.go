package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins"
)

// hosts is a list of running plugins, which all players share. A nil entry stands for none.
type hosts []*plugins.Host

// startHosts starts the programs that have a path, each at its own index.
func startHosts(programs []plugins.Program, log *slog.Logger) (hosts, error) {
	started := make(hosts, len(programs))
	for i, program := range programs {
		if program.Path == "" {
			continue
		}
		var err error
		started[i], err = plugins.Start(context.Background(), program, plugins.Options{Logger: log})
		if err != nil {
			started.close()
			return nil, fmt.Errorf("cannot start a plugin: %w", err)
		}
	}
	return started, nil
}

func (all hosts) close() {
	for _, host := range all {
		_ = host.Close() // never fails
	}
}

// identities returns what a Welcome says of a server's plugins.
func (all hosts) identities() []string {
	if !slices.ContainsFunc(all, func(host *plugins.Host) bool { return host != nil }) {
		return nil
	}
	names := make([]string, len(all))
	for i, host := range all {
		if host != nil {
			names[i] = host.Codec().Name()
		}
	}
	return names
}

// match returns, for each rule of a server, the plugin of this end that has the
// same identity. A server only chooses among programs that already run here.
func (all hosts) match(identities []string) hosts {
	own, matched := all.identities(), make(hosts, len(identities))
	for rule, identity := range identities {
		if i := slices.Index(own, identity); i >= 0 {
			matched[rule] = all[i]
		}
	}
	return matched
}

// pluginStreams is the rules of one session that go through a plugin.
type pluginStreams struct {
	// links has an entry for each rule, which is nil without a plugin.
	links []*plugins.Link
	hosts hosts
	// joined gets a value when a plugin may have finished a snapshot.
	joined chan struct{}
}

// configure offers the plugins, one for each rule, in the handshake.
func (all hosts) configure(config deltamw.Config) deltamw.Config {
	for rule, host := range all {
		config = host.Configure(config, tunnel.RuleStream(rule))
	}
	return config
}

// streams returns the links of a connection that configure has prepared.
func (all hosts) streams(conn *deltamw.Conn) pluginStreams {
	p := pluginStreams{hosts: all, links: make([]*plugins.Link, len(all)), joined: make(chan struct{}, 1)}
	for rule, host := range all {
		if host != nil {
			p.links[rule] = host.NewLink(conn, tunnel.RuleStream(rule), func() { raise(p.joined) })
		}
	}
	return p
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (p pluginStreams) any() bool {
	return slices.ContainsFunc(p.links, func(link *plugins.Link) bool { return link != nil })
}

// paired returns the identities of the plugins that the other end has too, or "".
func (p pluginStreams) paired(conn *deltamw.Conn) string {
	var names []string
	for rule, identity := range p.hosts.identities() {
		if agreed, _ := conn.Codec(tunnel.RuleStream(rule) + 1); identity != "" && agreed == identity {
			names = append(names, identity)
		}
	}
	return strings.Join(names, ",")
}

// of returns the link that a stream belongs to, or nil.
func (p pluginStreams) of(stream deltamw.StreamID) *plugins.Link {
	if rule, ok := tunnel.RuleOf(stream); ok && rule < len(p.links) {
		return p.links[rule]
	}
	return nil
}

// take returns the snapshots that the plugins have finished.
func (p pluginStreams) take() (ready []deltamw.Message) {
	for _, link := range p.links {
		if link == nil {
			continue
		}
		if m, ok := link.Take(); ok {
			ready = append(ready, m)
		}
	}
	return ready
}

// settle waits until no snapshot is with a plugin. A plugin's own deadline bounds that.
func (p pluginStreams) settle(ctx context.Context) error {
	for _, link := range p.links {
		if link == nil {
			continue
		}
		if err := link.Settle(ctx); err != nil {
			return err
		}
	}
	return nil
}
