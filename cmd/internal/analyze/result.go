package analyze

import (
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

// Result is all that a report says. docs/reference/analyze.md describes its JSON.
type Result struct {
	// Packets counts the UDP and TCP packets of the capture, or the frames of a trace.
	Packets int64   `json:"packets"`
	Trace   bool    `json:"trace,omitempty"`
	RTTMS   float64 `json:"rtt_ms"`
	Game    *Game   `json:"game"`
	Others  []Other `json:"others,omitempty"`

	// Plans names the ways to run the bridge that each Row has a figure for. The first is the default.
	Plans []string   `json:"plans,omitempty"`
	Down  *Direction `json:"down,omitempty"`
	Up    *Direction `json:"up,omitempty"`

	// Modes compares direct play with the ways to carry the game. The one after direct play is that of the rows.
	Modes []Mode `json:"modes,omitempty"`

	Offers []Offer `json:"offers,omitempty"`
	Notes  []Note  `json:"notes,omitempty"`
	// ServerCommand and ClientCommand have no rule that was merely offered. They are empty if direct play is chosen,
	// but keep their keys, which scripts for v1.0 expect.
	ServerCommand string `json:"server_command"`
	ClientCommand string `json:"client_command"`
}

// PlanSnapshots is the plan with the rules of Result.Offers. The other plans have the names of their codecs.
const PlanSnapshots = "snapshots"

// MostUnread is the share of the bytes that may be unread before a saving is only a floor.
const MostUnread = 0.1

// Mode is a way to carry the game, and all that the network would then carry.
type Mode struct {
	Name   string `json:"name"`
	Down   Volume `json:"down"`
	Up     Volume `json:"up"`
	Chosen bool   `json:"chosen,omitempty"`
}

// ModeDirect is the name of playing without a bridge.
const ModeDirect = "direct"

// Game is the traffic that was analysed.
type Game struct {
	Protocol string `json:"protocol"`
	Server   string `json:"server"`
	Port     uint16 `json:"port"`
	Packets  int64  `json:"packets"`
	Players  int    `json:"players"`
	// Clients has the addresses of the first few players.
	Clients []string `json:"clients"`
	// Seconds runs from the game's first packet to its last, and PlayerSeconds sums that over the players.
	Seconds       float64 `json:"seconds"`
	PlayerSeconds float64 `json:"player_seconds"`
	// UnreadShare is the part of the bytes that no prediction could be made for.
	UnreadShare float64 `json:"unread_share"`
	// Local is where the client bridge listens, for the game to connect to.
	Local string `json:"local"`
	// StepSeconds is the time that each point of a Series covers.
	StepSeconds float64 `json:"step_seconds"`
}

// Other is traffic that was not taken for the game.
type Other struct {
	Port     uint16 `json:"port"`
	Protocol string `json:"protocol"`
	Cipher   string `json:"cipher,omitempty"`
	Bytes    int64  `json:"bytes"`
}

// Direction is what goes one way.
type Direction struct {
	Total Row `json:"total"`
	// Rows add up to Total.
	Rows   []Row  `json:"rows"`
	Series Series `json:"series"`
}

// The names of the rows that are not a kind.
const (
	RowOther   = "other messages"
	RowUpkeep  = "acks and upkeep"
	RowUnread  = "unreadable"
	RowQueries = "queries"
	RowTotal   = "total"
)

// Row is a part of the traffic, as it is now and under each plan.
type Row struct {
	// Kind is the number of a kind of message, or zero.
	Kind int    `json:"kind,omitempty"`
	Name string `json:"name"`
	// Messages and MessageBytes count what the game itself sent, without any header.
	Messages     int64             `json:"messages"`
	MessageBytes int64             `json:"message_bytes"`
	Now          Volume            `json:"now"`
	With         map[string]Volume `json:"with"`
}

// Volume is IP packets and their bytes, with IPv4's header and UDP's or TCP's.
type Volume struct {
	// Packets is zero for a part of the traffic as it is now, since parts share packets.
	Packets int64 `json:"packets,omitempty"`
	Bytes   int64 `json:"bytes"`
}

func (v *Volume) add(packets, bytes int) {
	v.Packets += int64(packets)
	v.Bytes += int64(bytes)
}

func (v Volume) plus(w Volume) Volume { return Volume{v.Packets + w.Packets, v.Bytes + w.Bytes} }

// Series has the bytes of each step of time, now and under the default plan.
type Series struct {
	Now  []int64 `json:"now"`
	With []int64 `json:"with"`
}

// Offer is a snapshots rule.
type Offer struct {
	Rule string `json:"rule"`
	// Given says that the rule is the operator's own. Such a rule has only Messages.
	Given     bool    `json:"given,omitempty"`
	Messages  int64   `json:"messages"`
	Kind      int     `json:"kind,omitempty"`
	MeanBytes int     `json:"mean_bytes,omitempty"`
	PerSecond float64 `json:"per_second,omitempty"`

	rule tunnel.Rule
}

// Note is something that limits the answer.
type Note struct {
	Cause Cause  `json:"cause"`
	Text  string `json:"text"`
}

// Cause names a Note for programs.
type Cause string

// The causes.
const (
	CauseNoPackets     Cause = "no_packets"
	CauseNoGame        Cause = "no_game"
	CauseCutShort      Cause = "cut_short"
	CauseDamaged       Cause = "damaged"
	CauseLinkType      Cause = "link_type"
	CauseCopies        Cause = "copies"
	CauseFragments     Cause = "fragments"
	CauseSnapLength    Cause = "snap_length"
	CauseUnreadable    Cause = "unreadable"
	CauseEncrypted     Cause = "encrypted"
	CauseOpaque        Cause = "opaque"
	CauseFraming       Cause = "framing"
	CauseSampled       Cause = "sampled"
	CauseOneWay        Cause = "one_way"
	CauseTwoTransports Cause = "two_transports"
	CauseDropped       Cause = "dropped"
	CauseIPv6          Cause = "ipv6"
	CauseShort         Cause = "short"
	CauseDoubtful      Cause = "doubtful"
)

// Has reports whether there is a note of a cause.
func (r *Result) Has(cause Cause) bool {
	for _, n := range r.Notes {
		if n.Cause == cause {
			return true
		}
	}
	return false
}
