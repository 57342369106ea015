package realnet

import (
	"fmt"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

// everyAdapter connects each of them for each pair of a host to listen on and one to dial.
func everyAdapter(t *testing.T, hosts ...[2]string) {
	for name, a := range adapters {
		for _, pair := range hosts {
			t.Run(fmt.Sprintf("%s/%s dialled as %s", name, pair[0], pair[1]), func(t *testing.T) {
				t.Parallel()
				client, server := a.connect(t, pair[0], pair[1])
				passFullPackets(t, client, server)
			})
		}
	}
}

func bothFamilies(t *testing.T) {
	everyAdapter(t, [2]string{"127.0.0.1", "127.0.0.1"}, [2]string{"::1", "::1"})
	for _, host := range []string{"127.0.0.1", "::1"} {
		client, server := connectKCPGo(t, host)
		passFullPackets(t, client, server)
	}
}

func TestATunnelOf1280Bytes(t *testing.T) {
	inNamespace(t, "ip link set lo mtu 1280", func() { bothFamilies(t) })
}

// Without gso_max_segs, loopback would show the filter a run of packets as one.
func TestAPathThatSilentlyDropsLargerPackets(t *testing.T) {
	inNamespace(t, dropping("meta length > 1280")+"ip link set lo gso_max_segs 1", func() { bothFamilies(t) })
}

func TestANameWithSeveralAddresses(t *testing.T) {
	// Three are silent, two refuse, and the first has no route.
	hosts := ""
	for _, ip := range []string{"2001:db8::1", "::1", "127.0.0.9", "127.0.0.2", "127.0.0.10", "127.0.0.3", "127.0.0.11", "127.0.0.1"} {
		hosts += ip + " game.test\n"
	}
	setup := dropping("ip daddr 127.0.0.9-127.0.0.11") + "mount --bind " + testkit.File(t, "hosts", hosts) + " /etc/hosts"
	inNamespace(t, setup, func() {
		// Package net gives each silent address of a family two seconds, so TCP is slow here.
		delete(adapters, "websocket")
		everyAdapter(t, [2]string{"127.0.0.1", "game.test"}, [2]string{"::1", "game.test"}, [2]string{"127.0.0.3", "game.test"})
	})
}

func TestAListenerAnswersFromTheAddressThatWasDialled(t *testing.T) {
	// The routes give every packet the source 127.0.0.1 or ::1, unless its sender chooses.
	const setup = "ip address add 2001:db8::2/128 dev lo nodad; ip -6 route del local 2001:db8::2 table local; ip -6 route add local 2001:db8::2 dev lo src ::1 table local"
	inNamespace(t, setup, func() {
		everyAdapter(t, [2]string{"", "127.0.0.2"}, [2]string{"0.0.0.0", "127.0.0.2"}, [2]string{"", "2001:db8::2"}, [2]string{"::", "127.0.0.3"})
	})
}
