package udpsock

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

const (
	// headStart is how long an address is tried alone, as RFC 8305 suggests.
	headStart = 250 * time.Millisecond
	// lastStart shortens that for a name with many addresses, so that a server at
	// the last one is reached within a second.
	lastStart    = 600 * time.Millisecond
	maxAddresses = 16
	// secondOpinion is how long other addresses may still succeed after one has
	// answered with a refusal. Silent ones would hold that back until their timeout.
	secondOpinion = 2 * time.Second
)

// resolve returns the addresses of "host:port" in the order to try them.
func resolve(ctx context.Context, address string) ([]string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(host); err == nil || host == "" {
		return []string{address}, nil
	}
	ips, err := net.DefaultResolver.LookupIPAddr(ctx, host)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, ip := range alternate(ips) {
		addresses = append(addresses, net.JoinHostPort(ip.String(), port))
	}
	return addresses[:min(len(addresses), maxAddresses)], nil
}

// alternate lets the two families take turns, since one often fails as a whole.
// It leaves out repeats, which a hosts file may have.
func alternate(ips []net.IPAddr) []net.IPAddr {
	var preferred, other, order []net.IPAddr
	seen := make(map[string]bool)
	for _, ip := range ips {
		switch {
		case seen[ip.String()]:
		case (ip.IP.To4() == nil) == (ips[0].IP.To4() == nil):
			preferred = append(preferred, ip)
		default:
			other = append(other, ip)
		}
		seen[ip.String()] = true
	}
	for i := range max(len(preferred), len(other)) {
		if i < len(preferred) {
			order = append(order, preferred[i])
		}
		if i < len(other) {
			order = append(order, other[i])
		}
	}
	return order
}

// turnGap returns the time from one address's turn to the next one's.
func turnGap(addresses int) time.Duration {
	return min(headStart, lastStart/time.Duration(max(addresses-1, 1)))
}

// Race runs a handshake with each address of "host:port", one shortly after the
// other, and returns the first that succeeds. It gives later successes to
// discard. An attempt must return when its context ends; Race waits for all.
//
// If none succeeds, the error is the first that came from the network, in
// preference to that of an address which this host has no route to.
func Race[T any](ctx context.Context, address string, attempt func(ctx context.Context, address string) (T, error), discard func(T)) (T, error) {
	addresses, err := resolve(ctx, address)
	if err != nil {
		var none T
		return none, err
	}
	return race(ctx, addresses, attempt, discard)
}

type outcome[T any] struct {
	value T
	err   error
}

func race[T any](ctx context.Context, addresses []string, attempt func(context.Context, string) (T, error), discard func(T)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	outcomes := make(chan outcome[T])
	running := 0
	defer func() {
		cancel()
		for range running {
			if late := <-outcomes; late.err == nil {
				discard(late.value)
			}
		}
	}()

	var none T
	var networkErr, localErr error
	var giveUp <-chan time.Time
	gap := turnGap(len(addresses))
	for len(addresses) > 0 || running > 0 {
		var nextTurn <-chan time.Time
		if len(addresses) > 0 {
			go func(address string) {
				value, err := attempt(ctx, address)
				outcomes <- outcome[T]{value, err}
			}(addresses[0])
			running++
			addresses = addresses[1:]
			nextTurn = time.After(gap)
		}
		select {
		case <-nextTurn:
		case <-giveUp:
			return none, networkErr
		case result := <-outcomes:
			running--
			var local *net.OpError
			switch {
			case result.err == nil:
				return result.value, nil
			case errors.As(result.err, &local):
				localErr = cmp.Or(localErr, result.err)
			case networkErr == nil:
				networkErr = result.err
				giveUp = time.After(secondOpinion)
			}
		}
	}
	return none, cmp.Or(networkErr, localErr)
}
