// Package child runs a plugin as a child process, and talks to it through
// go-plugin. No method waits for a process that has stopped answering.
package child

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// Handshake is what a host and a plugin both give to go-plugin.
var Handshake = plugin.HandshakeConfig{
	ProtocolVersion:  pluginv1.Version,
	MagicCookieKey:   pluginv1.CookieName,
	MagicCookieValue: pluginv1.CookieValue,
}

// Program is plugins.Program, which explains the fields.
type Program struct {
	Path   string
	Args   []string
	Env    []string
	SHA256 string
}

// Name implements [pool.Program].
func (p Program) Name() string { return p.Path }

// Launch runs the program, connects to it and asks what it is, unless ctx ends first.
func (p Program) Launch(ctx context.Context, maxReply int, logger *slog.Logger) (pool.Instance, encoder.Description, error) {
	c, err := start(ctx, p, maxReply, logger)
	if err != nil {
		return nil, encoder.Description{}, err
	}
	description, err := c.describe(ctx)
	if err != nil {
		c.Stop()
		return nil, encoder.Description{}, err
	}
	return c, description, nil
}

// child is a running plugin.
type child struct {
	process *process
	client  *plugin.Client
	conn    *grpc.ClientConn
	service pluginv1.EncoderClient
}

func start(ctx context.Context, program Program, maxReply int, logger *slog.Logger) (*child, error) {
	path, err := exec.LookPath(program.Path)
	if err != nil {
		return nil, err
	}
	if err := checkPin(path, program.SHA256); err != nil {
		return nil, err
	}
	p := newProcess(path, program, logger)
	c := &child{process: p, client: plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  Handshake,
		Plugins:          plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			p.cmd.Env = append(p.cmd.Env, cmd.Env...)
			p.socketDir = socketDir
			return p, nil
		},
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketParent()},
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		Stderr:           p.log.writer(),
		SyncStderr:       p.log.writer(),
		SyncStdout:       p.log.writer(),
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
			// The socket is unlinked once connected, so there is no dialing again.
			grpc.WithIdleTimeout(0),
		},
	})}
	stopWatching := context.AfterFunc(ctx, p.kill)
	protocol, err := c.client.Client()
	inTime := stopWatching()
	if !inTime {
		err = ctx.Err()
	}
	if err != nil {
		c.Stop()
		return nil, p.explain(err)
	}
	c.conn = protocol.(*plugin.GRPCClient).Conn
	c.service = pluginv1.NewEncoderClient(c.conn)
	return c, nil
}

// socketParent returns the folder in which go-plugin makes one for the socket.
func socketParent() string {
	// A socket's path has at most 103 bytes on macOS and 107 on Linux. go-plugin's
	// folder takes 21 of those, and this leaves 26 for the plugin's name for the socket.
	const longest = 56
	dir := os.TempDir()
	// The path comes back in one field of the handshake's line. Windows uses TCP.
	if runtime.GOOS == "windows" || len(dir) <= longest && !strings.ContainsAny(dir, "|\n") {
		return dir
	}
	return "/tmp"
}

// checkPin stands in for go-plugin's check, which cannot say what it found.
func checkPin(path, pin string) error {
	if pin == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return notPlugin("it is not a regular file")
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

// describe makes the first call.
func (c *child) describe(ctx context.Context) (encoder.Description, error) {
	described, err := c.service.Describe(ctx, &pluginv1.DescribeRequest{})
	if err != nil {
		return encoder.Description{}, notPlugin("its first call failed: %w%s", err, c.process.log.lastWords())
	}
	// A host that is killed then leaves nothing behind.
	_ = os.RemoveAll(c.process.socketDir)
	parsed, err := schema.Parse([]byte(described.Schema))
	return encoder.Description{Name: described.Name, Version: described.Version, Schema: parsed}, err
}

// Convert makes one call, which ends with ctx at the latest.
func (c *child) Convert(ctx context.Context, items []convert.Item, maxReply int) ([]convert.Result, error) {
	request := &pluginv1.ConvertRequest{MaxResponseBytes: uint64(maxReply), Items: make([]*pluginv1.Item, len(items))}
	for i, item := range items {
		if item.Join {
			request.Items[i] = &pluginv1.Item{Work: &pluginv1.Item_Fields{Fields: item.Input}}
		} else {
			request.Items[i] = &pluginv1.Item{Work: &pluginv1.Item_Snapshot{Snapshot: item.Input}}
		}
	}
	response, err := c.service.Convert(ctx, request, grpc.ForceCodec(countingCodec{results: len(items)}))
	if err != nil {
		return nil, err
	}
	results := make([]convert.Result, len(response.Results))
	for i, result := range response.Results {
		results[i] = convert.Result{Fields: result.Fields, Snapshot: result.Snapshot, Declined: result.Declined}
	}
	return results, nil
}

// Exited is closed once the process has ended.
func (c *child) Exited() <-chan struct{} { return c.process.exited }

// ExitError says how the process ended. It may be called once Exited is closed.
func (c *child) ExitError() error {
	return fmt.Errorf("the process ended: %s", c.process.cmd.ProcessState)
}

// Stop kills the process and waits for it. An encoder has no state to save, and
// go-plugin's polite request would wait forever for a frozen one.
func (c *child) Stop() {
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
		rest = rest[size:]
		if number == 1 {
			count++
		}
		if count > c.results {
			return fmt.Errorf("it has more than the %d results asked for", c.results)
		}
	}
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, v.(proto.Message))
}
