package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// Started by a host, the test binary is the plugin.
func TestMain(m *testing.M) {
	if os.Getenv("TICKDELTA_PLUGIN") != "" {
		main()
	}
	m.Run()
}

// match is units that walk in circles, and die one by one.
func match() (snapshots [][]byte) {
	for tick := range 200 {
		var snapshot []byte
		for id := tick / 20; id < 40; id++ {
			y, x := math.Sincos(float64(id) + float64(tick)/100)
			u := unit{X: float32(math.Round(900 * x)), Y: float32(math.Round(900 * y)), Health: uint8(100 - tick/9)}
			snapshot, _ = binary.Append(snapshot, binary.BigEndian, record{uint16(7 * id), u})
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots
}

func goProgram(t *testing.T) plugins.Program {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return plugins.Program{Path: path}
}

func pythonProgram(t *testing.T) plugins.Program {
	const script = "../plugin-python/plugin.py"
	// Looking at the script also makes go test run again when it changes.
	if _, err := os.Stat(script); err != nil {
		t.Fatal(err)
	}
	generated := t.TempDir()
	if _, err := exec.LookPath("protoc"); err != nil {
		missing(t, "protoc is not installed")
	}
	protoc := exec.Command("protoc", "-I", "../../plugins", "--python_out", generated, "encoder.proto")
	if output, err := protoc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// The first may be a version manager's, which does not see the system's packages.
	for _, name := range []string{"python3", "/usr/bin/python3"} {
		if path, err := exec.Command(name, "-c", "import sys, grpc, google.protobuf; print(sys.executable, end='')").Output(); err == nil {
			return plugins.Program{Path: string(path), Args: []string{script}, Env: []string{"PYTHONPATH=" + generated}}
		}
	}
	missing(t, "no python3 has the packages grpcio and protobuf")
	return plugins.Program{}
}

// missing skips the test, except in CI.
func missing(t *testing.T, reason string) {
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func TestExamplesPassAndPay(t *testing.T) {
	for name, program := range map[string]func(*testing.T) plugins.Program{"Go": goProgram, "Python": pythonProgram} {
		t.Run(name, func(t *testing.T) {
			report := plugintest.RunProgram(t, program(t), match())
			if t.Log(report); report.Declined > 0 || report.Bytes >= report.LearnedBytes {
				t.Fail()
			}
		})
	}
}

func TestGoSendsToPython(t *testing.T) {
	near, far, err := netsim.NewPipe(transport.Limits{Reliable: 1200}, netsim.Config{})
	if err != nil {
		t.Fatal(err)
	}
	const stream = 1
	wrap := func(program plugins.Program, channel transport.Channel) *plugins.Conn {
		host, err := plugins.Start(t.Context(), program, plugins.Options{Deadline: time.Minute, StartTimeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { host.Close() })
		conn, err := host.Wrap(channel, deltamw.Config{Limits: deltamw.Limits{Silence: time.Minute}}, stream)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	receiver, sender := wrap(pythonProgram(t), far), wrap(goProgram(t), near)
	if err := sender.Handshake(t.Context()); err != nil {
		t.Fatal(err)
	}
	snapshots := match()[:50]
	for tick, snapshot := range snapshots {
		if err := sender.Publish(stream, uint32(tick), snapshot); err != nil {
			t.Fatal(err)
		}
		if m, err := receiver.Receive(t.Context()); err != nil || !bytes.Equal(m.Bytes, snapshot) {
			t.Fatalf("tick %d came as %x, %v", tick, m.Bytes, err)
		}
	}
	if s := receiver.Link().Stats(); s.ReceivedSplit != uint64(len(snapshots)) {
		t.Errorf("%+v", s)
	}
}
