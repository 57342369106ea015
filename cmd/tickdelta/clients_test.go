package main

import (
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
)

func TestBenchWithClientsAddsTheRoomsFigures(t *testing.T) {
	path := sampleTrace(t, true)
	out, _ := invoke(t, cli.ExitOK, "bench", path, "--clients", "3", "--json")
	for _, object := range objects(t, out, "trace codec payload_bytes tick_ns encodes_per_tick heap_bytes_per_client") {
		if object["clients"] != 3.0 || object["mismatches"] != 0.0 {
			t.Error(object)
		}
	}
	if out, _ := invoke(t, cli.ExitOK, "bench", path, "--clients", "3", "--codec", "mask"); !strings.Contains(out, "heap KB/client") {
		t.Error(out)
	}
	if out, _ := invoke(t, cli.ExitOK, "bench", path, "--codec", "mask", "--json"); strings.Contains(out, "tick_ns") {
		t.Error(out)
	}
}
