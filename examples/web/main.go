// Command web serves a small world, and a page that draws it. The page joins
// over WebTransport or WebSocket, has controls for loss and delay, and charts its
// bytes against a deflate stream. From the repository's root:
//
//	npm --prefix clients/typescript ci
//	npm --prefix clients/typescript run example
//	go run ./examples/web
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/tickdelta/tickdelta/adapters/websocket"
	"github.com/tickdelta/tickdelta/adapters/webtransport"
	"github.com/tickdelta/tickdelta/deltamw/session"
)

const howToBuild = `The page and its WebAssembly module are not built. With Node, clang and lld installed, run this in the repository's root:

	npm --prefix clients/typescript ci
	npm --prefix clients/typescript run example
	go run ./examples/web`

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on, over TCP and UDP")
	folder := flag.String("page", filepath.Join("examples", "web", "dist"), "the `folder` of the built page")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *address, *folder, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address, folder string, out io.Writer) error {
	if _, err := os.Stat(filepath.Join(folder, "tickdelta", "tickdelta.wasm")); err != nil {
		return fmt.Errorf("%w\n%s", err, howToBuild)
	}
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	sockets, err := websocket.NewHandler(websocket.Config{})
	if err != nil {
		return err
	}
	defer sockets.Close()
	// With the page's own host and port, WebTransport needs no list of origins.
	var certificate webtransport.Pinned
	quic, err := webtransport.Listen(tcp.Addr().String(), certificate.TLSConfig(), webtransport.Config{})
	if err != nil {
		return err
	}
	defer quic.Close()
	players, err := session.Listen(join(sockets, quic), session.Config{Conn: config})
	if err != nil {
		return err
	}
	defer players.Close()

	game := &server{world: newWorld(), deflated: newDeflateMeter()}
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(folder)))
	mux.Handle("/play", sockets)
	mux.Handle("/hashes", &certificate)
	mux.Handle("/deflated", game.deflated)
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer web.Close()
	go func() { log.Print(web.Serve(tcp)) }()
	go game.accept(ctx, players)

	fmt.Fprintf(out, "Open http://%v/\n", tcp.Addr())
	return game.run(ctx)
}
