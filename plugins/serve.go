package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins/internal/child"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// Serve makes this program a plugin, and exits when its host is done or gone.
// Call it from main, and print nothing to standard output before.
func Serve(encoder Encoder) {
	converter, err := convert.New(encoder)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	for _, warning := range converter.Warnings() {
		fmt.Fprintln(os.Stderr, child.WarningPrefix, printable.Text(warning))
	}
	if os.Getenv(pluginv1.CookieName) != pluginv1.CookieValue {
		fmt.Fprintf(os.Stderr, "This is a tickdelta plugin, which a host starts. Try: tickdelta bench TRACE --plugin %s\n", printable.Text(os.Args[0]))
		os.Exit(2)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: child.Handshake,
		Plugins:         plugin.PluginSet{"encoder": &servedPlugin{service: pluginv1.NewService(converter)}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			// The host bounds its own requests.
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
		},
	})
	os.Exit(0)
}

// servedPlugin is how go-plugin learns of the service.
type servedPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	service pluginv1.EncoderServer
}

func (p *servedPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	pluginv1.RegisterEncoderServer(server, p.service)
	return nil
}

func (*servedPlugin) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
