package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tickdelta/tickdelta/plugins/internal/child"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// Serve makes this program a plugin, and exits when its host is done or gone.
// Call it from main, and print nothing to standard output before.
func Serve(encoder Encoder) {
	c, err := newConverter(encoder)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if os.Getenv(pluginv1.CookieName) != pluginv1.CookieValue {
		fmt.Fprintf(os.Stderr, "This is a tickdelta plugin, which a host starts. Try: tickdelta bench TRACE --plugin %s\n", os.Args[0])
		os.Exit(2)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: child.Handshake,
		Plugins:         plugin.PluginSet{"encoder": &server{converter: c}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			// The host bounds its own requests.
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
		},
	})
	os.Exit(0)
}

type server struct {
	plugin.NetRPCUnsupportedPlugin
	pluginv1.UnimplementedEncoderServer

	mu        sync.Mutex
	converter *converter
}

func (s *server) GRPCServer(_ *plugin.GRPCBroker, on *grpc.Server) error {
	pluginv1.RegisterEncoderServer(on, s)
	return nil
}

func (*server) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (s *server) Describe(context.Context, *pluginv1.DescribeRequest) (*pluginv1.DescribeResponse, error) {
	return s.converter.describe(), nil
}

func (s *server) Convert(_ context.Context, request *pluginv1.ConvertRequest) (*pluginv1.ConvertResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.converter.convert(request), nil
}
