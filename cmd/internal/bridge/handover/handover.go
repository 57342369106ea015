// Package handover lets a new server bridge take the link's port from a running
// one, which goes on serving the players that it has.
//
// Both processes bind the port with SO_REUSEPORT. The old one tells the kernel
// which datagrams are its own, and all others go to the new one. They agree on
// that over a Unix socket:
//
//  1. The successor connects.
//  2. The predecessor claims its players' datagrams, and sends an [Offer].
//  3. The successor binds the port, takes the Unix socket's path, and sends one byte.
//  4. The connection stays open until the predecessor exits.
package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// patience bounds each step of the other process.
	patience = 30 * time.Second
	// claimInterval is how soon the kernel hears of a change in the predecessor's players.
	claimInterval = 50 * time.Millisecond
	// acceptPause spares the CPU while the process is out of file descriptors.
	acceptPause = 100 * time.Millisecond
	maxOffer    = 64 << 10
)

// Offer is what a predecessor tells its successor.
type Offer struct {
	// Refused says why there is no handover.
	Refused string `json:"refused,omitempty"`
	// Certificate and Key, in DER, are those that the predecessor made for itself and that clients have pinned.
	Certificate []byte `json:"certificate,omitempty"`
	Key         []byte `json:"key,omitempty"`
}

// Incumbent is the running server, as a successor's arrival concerns it.
type Incumbent interface {
	// Offer returns what the successor inherits.
	Offer() Offer
	// Ports returns the source ports of the datagrams that must go on reaching this process.
	Ports() []uint16
	// Retire says that the successor serves.
	Retire()
	// Warn reports a failure that nobody waits for.
	Warn(error)
}

// Port is one process's part in the succession to a port.
type Port struct {
	path string
	// link is a descriptor of its own for the link's socket, since a listener may replace the one that it opened.
	link        *os.File
	predecessor net.Conn
	// crowded says that the predecessor still runs. The kernel renumbers a port's
	// sockets when one closes, which is safe only while there are at most two.
	crowded  atomic.Bool
	listener *net.UnixListener
}

// Begin asks the process behind the Unix socket at path for the port. Without
// such a process, the Offer is empty. The caller must close the Port.
func Begin(path string) (*Port, Offer, error) {
	if !Supported {
		return nil, Offer{}, errors.New("handover needs Linux")
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, Offer{}, fmt.Errorf("handover: %s exists and is not a socket", path)
	}
	conn, err := net.DialTimeout("unix", path, patience)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return &Port{path: path}, Offer{}, nil
	}
	if err != nil {
		return nil, Offer{}, fmt.Errorf("handover: %w", err)
	}
	var offer Offer
	_ = conn.SetDeadline(time.Now().Add(patience)) // fails only on a closed connection
	err = json.NewDecoder(io.LimitReader(conn, maxOffer)).Decode(&offer)
	if err == nil && offer.Refused != "" {
		err = errors.New(offer.Refused)
	}
	if err != nil {
		_ = conn.Close()
		return nil, Offer{}, fmt.Errorf("handover: the bridge at %s does not hand over: %w", path, err)
	}
	p := &Port{path: path, predecessor: conn}
	p.crowded.Store(true)
	return p, offer, nil
}

// Inherited reports whether there was a predecessor.
func (p *Port) Inherited() bool { return p.predecessor != nil }

// Crowded reports whether the predecessor still runs, and so may have players.
func (p *Port) Crowded() bool { return p.crowded.Load() }

// Control prepares the link's socket, as [net.ListenConfig.Control].
func (p *Port) Control(network, address string, socket syscall.RawConn) error {
	link, err := duplicate(socket)
	if err != nil {
		return err
	}
	p.link = link
	return Share(network, address, socket)
}

// Complete says that this process listens. The predecessor then retires.
func (p *Port) Complete() error {
	// Under a name of its own, nobody reaches the socket before its mode is set.
	temporary := fmt.Sprintf("%s.%d", p.path, os.Getpid())
	_ = os.Remove(temporary) // a crash may have left one
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: temporary})
	if err != nil {
		return fmt.Errorf("handover: %w", err)
	}
	p.listener = listener
	if err := errors.Join(os.Chmod(temporary, 0o600), os.Rename(temporary, p.path)); err != nil {
		return fmt.Errorf("handover: %w", err)
	}
	if p.predecessor != nil {
		_ = p.predecessor.SetDeadline(time.Time{})
		_, _ = p.predecessor.Write([]byte{1}) // if it has gone, the port is this process's anyway
	}
	return nil
}

// Serve waits for a successor, and then keeps the incumbent's datagrams coming. It returns once ctx has ended and the Port is closed.
func (p *Port) Serve(ctx context.Context, incumbent Incumbent) {
	watched := make(chan struct{})
	defer func() { <-watched }()
	go func() {
		defer close(watched)
		if p.predecessor != nil {
			_, _ = io.Copy(io.Discard, p.predecessor)
			p.crowded.Store(false)
		}
	}()
	for {
		successor, err := p.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		if err := p.handOver(ctx, successor, incumbent); err != nil && ctx.Err() == nil {
			incumbent.Warn(err)
		}
	}
}

func (p *Port) handOver(ctx context.Context, successor *net.UnixConn, incumbent Incumbent) error {
	defer successor.Close()
	defer context.AfterFunc(ctx, func() { _ = successor.Close() })()
	_ = successor.SetDeadline(time.Now().Add(patience)) // fails only on a closed connection
	if err := p.offer(successor, incumbent); err != nil {
		return err
	}
	if _, err := successor.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("the successor did not start: %w", err)
	}
	incumbent.Retire()
	ticker := time.NewTicker(claimInterval)
	defer ticker.Stop()
	var claimed []uint16
	for first := true; ; first = false {
		if ports := incumbent.Ports(); first || !slices.Equal(ports, claimed) {
			claimed = ports
			if err := claim(p.link, ports); err != nil {
				incumbent.Warn(err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (p *Port) offer(successor *net.UnixConn, incumbent Incumbent) error {
	refusal := checkPeer(successor)
	if refusal == nil && p.crowded.Load() {
		refusal = errors.New("an earlier bridge still serves its last players; wait for it, or stop it")
	}
	if refusal == nil {
		refusal = claim(p.link, incumbent.Ports())
	}
	if refusal != nil {
		return errors.Join(refusal, json.NewEncoder(successor).Encode(Offer{Refused: refusal.Error()}))
	}
	return json.NewEncoder(successor).Encode(incumbent.Offer())
}

// Close leaves the path as it is, since it may be a successor's by now.
func (p *Port) Close() {
	if p.link != nil {
		_ = p.link.Close()
	}
	if p.listener != nil {
		_ = p.listener.Close()
	}
	if p.predecessor != nil {
		_ = p.predecessor.Close()
	}
}
