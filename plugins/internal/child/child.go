// Package child runs a plugin as a child process, and talks to it through
// go-plugin. No method waits for a process that has stopped answering.
package child

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// Why a program did not start. Package plugins exports them.
var (
	ErrPin       = errors.New("wrong SHA-256")
	ErrNotPlugin = errors.New("not a tickdelta plugin")
	ErrVersion   = errors.New("wrong plugin protocol version")
)

// Handshake is what a host and a plugin both give to go-plugin.
var Handshake = plugin.HandshakeConfig{
	ProtocolVersion:  pluginv1.Version,
	MagicCookieKey:   pluginv1.CookieName,
	MagicCookieValue: pluginv1.CookieValue,
}

// Spec says what to run.
type Spec struct {
	Path      string
	Args, Env []string
	SHA256    string
	MaxReply  int
	Logger    *slog.Logger
}

// Child is a running plugin.
type Child struct {
	process *process
	client  *plugin.Client
	conn    *grpc.ClientConn
	encoder pluginv1.EncoderClient
}

// Start runs the program and connects to it, unless ctx ends first.
func Start(ctx context.Context, spec Spec) (*Child, error) {
	path, err := exec.LookPath(spec.Path)
	if err != nil {
		return nil, err
	}
	if err := checkPin(path, spec.SHA256); err != nil {
		return nil, err
	}
	p := newProcess(path, spec)
	c := &Child{process: p, client: plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  Handshake,
		Plugins:          plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			p.cmd.Env, p.socketDir = append(p.cmd.Env, cmd.Env...), socketDir
			return p, nil
		},
		SkipHostEnv: true,
		Logger:      hclog.NewNullLogger(),
		Stderr:      p.log.writer(),
		SyncStderr:  p.log.writer(),
		SyncStdout:  p.log.writer(),
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(spec.MaxReply)),
			// The socket is unlinked once connected, so there is no dialing again.
			grpc.WithIdleTimeout(0),
		},
	})}
	stop := context.AfterFunc(ctx, p.kill)
	protocol, err := c.client.Client()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Stop()
		return nil, p.explain(err)
	}
	c.conn = protocol.(*plugin.GRPCClient).Conn
	c.encoder = pluginv1.NewEncoderClient(c.conn)
	return c, nil
}

// checkPin stands in for go-plugin's check, which cannot say what it found.
func checkPin(path, pin string) error {
	if pin == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%w: it is not a regular file", ErrNotPlugin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(sum, pin) {
		return fmt.Errorf("%w: the file has %s, and the pin is %q", ErrPin, sum, pin)
	}
	return nil
}

// Describe makes the first call.
func (c *Child) Describe(ctx context.Context) (*pluginv1.DescribeResponse, error) {
	described, err := c.encoder.Describe(ctx, &pluginv1.DescribeRequest{})
	if err != nil {
		return nil, fmt.Errorf("%w: calling Describe: %w%s", ErrNotPlugin, err, c.process.log.lastWords())
	}
	// A host that is killed then leaves nothing behind.
	_ = os.RemoveAll(c.process.socketDir)
	return described, nil
}

// Convert makes one call, which ends with ctx at the latest.
func (c *Child) Convert(ctx context.Context, request *pluginv1.ConvertRequest) (*pluginv1.ConvertResponse, error) {
	return c.encoder.Convert(ctx, request, grpc.ForceCodec(countingCodec{results: len(request.Items)}))
}

// Exited is closed once the process has ended.
func (c *Child) Exited() <-chan struct{} { return c.process.exited }

// ExitError says how the process ended. It may be called once Exited is closed.
func (c *Child) ExitError() error {
	return fmt.Errorf("the process ended: %s", c.process.cmd.ProcessState)
}

// Stop kills the process and waits for it. An encoder has no state to save, and
// go-plugin's polite request would wait forever for a frozen one.
func (c *Child) Stop() {
	c.process.kill()
	c.process.wait()
	if c.conn != nil {
		_ = c.conn.Close()
	}
	c.client.Kill()
	c.process.release()
}

// countingCodec refuses a response with surplus results before it is parsed,
// since each takes two bytes on the wire and a hundred in memory.
type countingCodec struct{ results int }

func (countingCodec) Name() string { return "proto" }

func (countingCodec) Marshal(v any) ([]byte, error) { return proto.Marshal(v.(proto.Message)) }

func (c countingCodec) Unmarshal(data []byte, v any) error {
	for rest, count := data, 0; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if rest = rest[size:]; number == 1 {
			count++
		}
		if count > c.results {
			return fmt.Errorf("it has more than the %d results asked for", c.results)
		}
	}
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, v.(proto.Message))
}
