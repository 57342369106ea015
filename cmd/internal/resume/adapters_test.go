//go:build unix

package resume

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/adapters/quic"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	loopback = "127.0.0.1:0"
	// clientVariable makes this program the client. It holds an adapter, an address and a certificate.
	clientVariable = "TICKDELTA_RESUME_CLIENT"
)

var adapters = []string{"kcp2k", "enet", "quic"}

func TestMain(m *testing.M) {
	if job := strings.Fields(os.Getenv(clientVariable)); len(job) == 3 {
		log.Fatal(runClient(job[0], job[1], testkit.Must(hex.DecodeString(job[2]))))
	}
	m.Run()
}

func runClient(adapter, address string, certificate []byte) error {
	roots := x509.NewCertPool()
	roots.AddCert(testkit.Must(x509.ParseCertificate(certificate)))
	client, err := session.Dial(context.Background(), func(ctx context.Context) (transport.Channel, error) {
		switch adapter {
		case "kcp2k":
			return kcp.Dial(ctx, address, kcp.Config{})
		case "enet":
			return enet.Dial(ctx, address, enet.Config{})
		}
		return quic.Dial(ctx, address, &tls.Config{RootCAs: roots}, quic.Config{})
	}, session.Config{})
	if err != nil {
		return err
	}
	return echo(context.Background(), client)
}

func listen(adapter string, certificate tls.Certificate) (transport.Listener, error) {
	switch adapter {
	case "kcp2k":
		return kcp.Listen(loopback, kcp.Config{})
	case "enet":
		return enet.Listen(loopback, enet.Config{})
	}
	return quic.Listen(loopback, &tls.Config{Certificates: []tls.Certificate{certificate}}, quic.Config{})
}

// mishaps gives a client in another process a new port, and then freezes it. It
// returns how long the state took to be current after each.
func mishaps(tb testing.TB, adapter string, frozen time.Duration) (afterPort, afterThaw time.Duration) {
	certificate := testkit.Certificate()
	listener := testkit.Own(tb, testkit.Must(session.Listen(testkit.Must(listen(adapter, certificate)), session.Config{})))
	router := newNAT(tb, listener.Addr().String())
	client := exec.Command(testkit.Must(os.Executable()))
	client.Env = append(os.Environ(), clientVariable+"="+adapter+" "+router.front.LocalAddr().String()+" "+hex.EncodeToString(certificate.Leaf.Raw))
	client.Stderr = os.Stderr
	testkit.NoError(tb, client.Start())
	tb.Cleanup(func() {
		_ = client.Process.Kill()
		_ = client.Wait()
	})
	player := testkit.Must(listener.Accept(testkit.Context(tb)))
	m := play(tb, player)
	m.catchUp(tb)

	router.forget()
	afterPort = m.catchUp(tb)

	testkit.NoError(tb, client.Process.Signal(syscall.SIGSTOP))
	time.Sleep(frozen)
	testkit.Eventually(tb, "the server to miss the client", func() bool { return !player.Connected() })
	testkit.NoError(tb, client.Process.Signal(syscall.SIGCONT))
	afterThaw = m.catchUp(tb)

	if stats := listener.Stats(); stats.Opened != 1 || stats.Resumed == 0 {
		tb.Errorf("stats are %+v", stats)
	}
	return afterPort, afterThaw
}

func TestASessionSurvivesANewPortAndAFrozenClient(t *testing.T) {
	var all sync.WaitGroup
	for _, adapter := range adapters {
		all.Go(func() { t.Run(adapter, func(t *testing.T) { mishaps(t, adapter, 0) }) })
	}
	all.Wait()
}

// BenchmarkRecovery takes about 50 s for each adapter. Run it with -benchtime 1x.
func BenchmarkRecovery(b *testing.B) {
	for _, adapter := range adapters {
		b.Run(adapter, func(b *testing.B) {
			for b.Loop() {
				afterPort, afterThaw := mishaps(b, adapter, 45*time.Second)
				b.ReportMetric(afterPort.Seconds(), "s/new-port")
				b.ReportMetric(afterThaw.Seconds(), "s/thaw")
			}
		})
	}
}
