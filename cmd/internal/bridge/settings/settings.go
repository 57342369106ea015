// Package settings is what an operator writes: the bridge's flags, the variables
// and the TOML file with the same names, and the players' invite. It checks them and makes a configuration.
package settings

import (
	"io"
	"log/slog"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
)

// The environment variables that may hold a secret in place of a file.
const (
	tokenVariable  = "BRIDGE_TOKEN"
	kcpKeyVariable = "BRIDGE_KCP_KEY"
)

// defaultMaxMessage is the default in the tag of Common.MaxMessage.
const defaultMaxMessage = 1 << 20

// Server is the settings of `bridge server`.
type Server struct {
	Listen    Address   `toml:"listen" placeholder:"URL" help:"Where clients dial: kcp2k://HOST:PORT or quic://HOST:PORT."`
	Game      Addresses `toml:"game" placeholder:"URL" help:"The game's server: udp://, tcp://, kcp:// or enet://HOST:PORT. Commas separate several ports; snapshots and length- are for the first."`
	Snapshots []Rule    `toml:"snapshots" sep:"none" placeholder:"RULE" help:"Messages that are complete state and may be skipped for newer, as in channel=0,prefix=0401. Keys: channel, prefix, offset, size, codec, plugin, plugin-arg, plugin-sha256. May be repeated."`

	PlayerAddress string   `toml:"player-address" group:"A public server" default:"shared" help:"How the game tells players apart: loopback, real, proxy-v1 or proxy-v2. shared gives all players one address. auto is loopback where that works, and otherwise shared."`
	PublicAddress string   `toml:"public-address" group:"A public server" placeholder:"HOST[:PORT]" help:"What the invite tells players to dial, if not the address of --listen."`
	InviteFile    Path     `toml:"invite-file" group:"A public server" placeholder:"FILE" help:"Write the players' invite here. Give it a name that ends in .invite."`
	Handover      Path     `toml:"handover" group:"A public server" placeholder:"SOCKET" help:"A Unix socket by which a new process takes the port while the old one serves its last players. Linux only."`
	QueryTimeout  Duration `toml:"query-timeout" group:"A public server" default:"2s" help:"End a UDP session of a few datagrams, such as a server browser's, after so long without another. 0s is never."`

	CertFile Path `toml:"cert-file" group:"QUIC" placeholder:"FILE" help:"The certificate chain in PEM. Without one, each start makes a certificate and logs its pin."`
	KeyFile  Path `toml:"key-file" group:"QUIC" placeholder:"FILE" help:"The certificate's private key in PEM."`

	LengthWidth  int    `toml:"length-width" group:"TCP and KCP messages" placeholder:"BYTES" help:"The size of each message's length field: 1, 2, 3, 4 or 8. Without it the game sends plain bytes."`
	LengthOrder  string `toml:"length-order" group:"TCP and KCP messages" default:"big" help:"The field's byte order: big or little."`
	LengthOffset int    `toml:"length-offset" group:"TCP and KCP messages" placeholder:"BYTES" help:"How many bytes of a message come before the field."`
	LengthAdjust int    `toml:"length-adjust" group:"TCP and KCP messages" placeholder:"BYTES" help:"Added to the field to give the bytes after it. Negative if the field counts itself."`
	LengthSkip   int    `toml:"length-skip" group:"TCP and KCP messages" placeholder:"BYTES" help:"The size of a greeting that the game's server sends before its first framed message."`

	Common `embed:""`
}

// Client is the settings of `bridge client`.
type Client struct {
	Invite string `toml:"-" arg:"" optional:"" help:"The server's invite, or a file that holds it, in place of --listen and --server."`

	Listen Addresses `toml:"listen" placeholder:"URL" help:"Where the game connects: udp://, tcp://, kcp:// or enet://HOST:PORT. Commas separate several ports, in the order of the server's --game."`
	Server Address   `toml:"server" placeholder:"URL" help:"The server bridge: kcp2k://HOST:PORT or quic://HOST:PORT."`

	Plugin       []Program `toml:"plugin" sep:"none" placeholder:"PROGRAM[,ARG]..." help:"A plugin that a rule of the server has too. May be repeated."`
	PluginSHA256 []string  `toml:"plugin-sha256" name:"plugin-sha256" placeholder:"HEX" help:"The hash that a plugin's file must have: one for each --plugin, in their order."`

	Pin        []link.Pin `toml:"pin" group:"QUIC" placeholder:"sha256:HEX" help:"Trust the server with this key, as it logs it. May be repeated."`
	CAFile     Path       `toml:"ca-file" name:"ca-file" group:"QUIC" placeholder:"FILE" help:"Trust these authorities, in PEM, in place of the system's."`
	ServerName string     `toml:"server-name" group:"QUIC" placeholder:"NAME" help:"The name in the server's certificate, if not the host of --server."`

	Common `embed:""`
}

// Common is the settings that both ends have.
type Common struct {
	Config    Path `toml:"-" short:"c" placeholder:"FILE" help:"A TOML file whose keys are these flags' names. Variables such as BRIDGE_MAX_PLAYERS win over it, and flags over those."`
	TokenFile Path `toml:"token-file" group:"QUIC" placeholder:"FILE" help:"The token that players must have. BRIDGE_TOKEN may hold it instead."`

	KCPDataShards    int    `toml:"kcp-data-shards" group:"A kcp-go game" placeholder:"N" help:"The game's FEC data shards."`
	KCPParityShards  int    `toml:"kcp-parity-shards" group:"A kcp-go game" placeholder:"N" help:"The game's FEC parity shards."`
	KCPCipher        string `toml:"kcp-cipher" group:"A kcp-go game" default:"off" help:"off, none, aes, aes-gcm, salsa20, sm4, twofish, 3des, cast5, blowfish, tea, xtea or xor."`
	KCPKeyFile       Path   `toml:"kcp-key-file" group:"A kcp-go game" placeholder:"FILE" help:"The cipher's key in hexadecimal. BRIDGE_KCP_KEY may hold it instead."`
	KCPMTU           int    `toml:"kcp-mtu" name:"kcp-mtu" group:"A kcp-go game" default:"1400" help:"The game's SetMtu."`
	KCPSendWindow    int    `toml:"kcp-send-window" group:"A kcp-go game" default:"256" help:"The first argument of SetWindowSize."`
	KCPReceiveWindow int    `toml:"kcp-receive-window" group:"A kcp-go game" default:"256" help:"Its second argument."`
	KCPNoDelay       []int  `toml:"kcp-nodelay" name:"kcp-nodelay" group:"A kcp-go game" default:"1,10,2,1" help:"The four arguments of SetNoDelay."`

	ENetChecksum bool `toml:"enet-checksum" name:"enet-checksum" group:"An ENet game" help:"The game sets enet_crc32 as its checksum."`

	Allow          []Network `toml:"allow" group:"Players" placeholder:"CIDR" help:"Take players only from these addresses or networks."`
	Deny           []Network `toml:"deny" group:"Players" placeholder:"CIDR" help:"Refuse players from these, even if allowed."`
	MaxPlayers     int       `toml:"max-players" group:"Players" default:"1024" help:"The most players at once."`
	MaxPerAddress  int       `toml:"max-per-address" group:"Players" placeholder:"32" help:"The most from one IPv4 address or IPv6 /64. Unless it is set, loopback may have 256."`
	MaxMessage     int       `toml:"max-message" group:"Players" default:"1048576" help:"The largest message of the game, in bytes."`
	MaxMemory      Size      `toml:"max-memory" group:"Players" placeholder:"SIZE" help:"The most that all sessions together keep of baselines, models and queues, as in 512MiB."`
	IdleTimeout    Duration  `toml:"idle-timeout" group:"Players" default:"60s" help:"End a UDP or KCP session after so long without a message."`
	ReattachWindow Duration  `toml:"reattach-window" group:"Players" default:"15s" help:"The longest break in the link that the game's connection survives."`

	NoCompression bool     `toml:"no-compression" group:"Operation" help:"Pass all messages as they are, in both directions."`
	Admin         string   `toml:"admin" group:"Operation" placeholder:"HOST:PORT" help:"Serve /metrics, /healthz and /readyz over HTTP."`
	DrainTimeout  Duration `toml:"drain-timeout" group:"Operation" default:"20s" help:"How long players may stay after SIGTERM."`
	LogLevel      string   `toml:"log-level" group:"Operation" default:"info" help:"debug, info, warn or error."`
	LogFormat     string   `toml:"log-format" group:"Operation" default:"text" help:"text or json."`

	// invited, if set, has the secrets of an invite, which take the place of the environment's.
	invited *Invite
	// warnings is filled by Load and Resolve.
	warnings []string
}

// Warnings returns what Load and Resolve have accepted, although it may not do what was meant.
func (c *Common) Warnings() []string { return c.warnings }

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

// Level returns the setting log-level.
func (c *Common) Level() slog.Level { return logLevels[c.LogLevel] }

// Logger returns a logger in the format that the settings ask for.
func (c *Common) Logger(w io.Writer, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
